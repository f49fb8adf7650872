#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace lockstep::server {

// What is done to the database file without SQLite: creating it privately, recognising it, and
// marking the checks that are running. For one thread at a time.
//
// Closing any descriptor of a file drops the process's POSIX locks on it, which SQLite relies on,
// so this must outlive the connection.
class DatabaseFile {
 public:
  // Stands for a file that does not exist.
  DatabaseFile() = default;

  // Refuses, without changing it, a file that is neither empty nor a Lockstep database. With
  // `create`, makes a missing file and its missing folders, for their owner alone.
  static absl::StatusOr<DatabaseFile> Open(const std::string& path, bool create);

  // There is no file, or nothing in it.
  bool empty() const { return empty_; }
  bool writable() const { return writable_; }

  // A running check is marked by a lock on one byte far past the end of the file. The kernel
  // releases the lock however the process ends, and unlike a process id it means the same in every
  // container.
  void MarkRunning(int64_t id);
  void MarkEnded(int64_t id);
  bool IsRunning(int64_t id) const;

 private:
  UniqueFd file_;
  bool empty_ = true;
  bool writable_ = false;
  // The checks that this object has marked. F_OFD_GETLK does not report a descriptor's own locks.
  std::set<int64_t> running_;
};

}  // namespace lockstep::server
