#pragma once

// What git says of a tree. `environment` is the user's, and has the PATH that finds it.

#include <set>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Fills in the fields that are empty, as far as `directory` is in a checkout.
void CompleteOrigin(const std::string& directory, std::span<const std::string> environment,
                    v1::Origin& origin);

// A remote's URL as "host/path", without a user or a password.
std::string RepositoryName(std::string_view url);

// The absolute paths of the ignored files and folders below `folder`, but for those in other
// checkouts. It need not be in a checkout itself.
absl::StatusOr<std::set<std::string>> IgnoredPaths(const std::string& folder,
                                                   std::span<const std::string> environment);

}  // namespace lockstep::client
