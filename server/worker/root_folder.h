#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::server {

// What a sandbox shows of its host. All paths lead through no link.
struct HostView {
  // Whether a task sees the host's file, or its absence, at this path.
  bool Shows(std::string_view path) const;

  std::set<std::string, std::less<>> shown;
  // Left out of the shown folders that hold them, with a database's journal and backups. A shown
  // path inside one is still shown.
  std::set<std::string, std::less<>> hidden;
};

// `root` holds a client's files at their own paths. Adds the places at which the host's have to be
// mounted around them, and returns those paths. The client's files win, and no link is followed.
absl::StatusOr<std::vector<std::string>> AddMountPoints(const std::string& root,
                                                        const HostView& view);

}  // namespace lockstep::server
