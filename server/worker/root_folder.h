#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::server {

// The parts of the host's file system that a sandbox shows. No path goes through a symbolic link.
struct HostView {
  // Whether a task sees the host's file, or its absence, at this path.
  bool Shows(std::string_view path) const;

  std::set<std::string, std::less<>> shown;
  // Paths to omit from the shown folders. Hiding a database also hides its journal and backups. A
  // path in `shown` is visible even inside a hidden folder.
  std::set<std::string, std::less<>> hidden;
};

// `root` holds a client's files at their absolute paths. Creates the mount points for the host's
// files around them, and returns the paths to mount. A host folder that overlaps the client's files
// or holds a hidden path is mounted entry by entry. The client's files take precedence, and no link
// is followed.
absl::StatusOr<std::vector<std::string>> AddMountPoints(const std::string& root,
                                                        const HostView& view);

}  // namespace lockstep::server
