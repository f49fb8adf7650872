#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace lockstep::server {

// Makes `path` free for a new Unix socket: removes one that nobody listens on, and refuses a live
// one or any other kind of file. Keep the result until the new socket listens: it makes servers
// that start together take turns.
absl::StatusOr<UniqueFd> ClaimSocketPath(const std::string& path);

}  // namespace lockstep::server
