#pragma once

// Asks git about a tree. `environment` is the user's, and git is found on its PATH.

#include <set>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Fills in the commit, branch and repository where they are empty, if `directory` is in a checkout.
void CompleteOrigin(const std::string& directory, std::span<const std::string> environment,
                    v1::Origin& origin);

// A remote's URL as "host/path", without a user or a password.
std::string RepositoryName(std::string_view url);

// Returns the absolute paths of the ignored files and folders below `folder`, except those in
// nested checkouts. `folder` itself need not be in a checkout.
absl::StatusOr<std::set<std::string>> IgnoredPaths(const std::string& folder,
                                                   std::span<const std::string> environment);

}  // namespace lockstep::client
