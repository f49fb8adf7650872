#pragma once

// SQLite is safe on a network's file system just if its locks hold between hosts.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace lockstep::server {

struct Disk {
  enum class Locks : uint8_t {
    kLocalDisk,
    kAllHosts,
    kEachHostAlone,
    kNone,
  };

  std::string type;
  Locks locks = Locks::kLocalDisk;
};

// `mounts` is the text of /proc/self/mountinfo, and `path` leads through no link.
Disk DiskAt(std::string_view path, std::string_view mounts);
// The one that holds a file, which need not exist.
Disk DiskOf(const std::string& path);

// Where each host has locks of its own, the database belongs to the host that came first. A file
// beside it says which that is.
absl::Status ClaimForHost(const std::string& database, const Disk& disk, const std::string& host);
absl::Status GuardSharedDisk(const std::string& database);

}  // namespace lockstep::server
