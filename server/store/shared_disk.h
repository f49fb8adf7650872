#pragma once

// The file system that holds a database. SQLite is safe on a network file system only if file locks
// are enforced between hosts.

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

// Returns the file system that holds `path`, which must contain no symbolic link. `mounts` is the
// text of /proc/self/mountinfo.
Disk DiskAt(std::string_view path, std::string_view mounts);
// Returns the file system that holds `path` on this machine. The file need not exist.
Disk DiskOf(const std::string& path);

// Refuses a file system without locks. Where locks work only within each host, the first host to
// use the database owns it and others are refused. The symbolic link DATABASE-host names the owner.
absl::Status ClaimForHost(const std::string& database, const Disk& disk, const std::string& host);
absl::Status GuardSharedDisk(const std::string& database);

}  // namespace lockstep::server
