#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/sqlite.h"
#include "proto/check.pb.h"
#include "server/store/check_tables.h"
#include "server/store/database_file.h"

namespace lockstep::server {

// The history of checks, in one SQLite file. Threads may share a Store, and processes the file.
// Checks are added through a Recording.
class Store {
 public:
  enum class IfMissing : uint8_t { kCreate, kReadAsEmpty };

  // Upgrades an older schema. Leaves a foreign or newer file as it is, and refuses it. `path` is
  // absolute.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path, IfMissing if_missing);

  using Body = absl::FunctionRef<absl::Status(Database&)>;

  const std::string& path() const { return path_; }

  // Returns the check with this id, or for zero the check that started last.
  absl::StatusOr<v1::Check> Get(int64_t id) ABSL_LOCKS_EXCLUDED(mutex_);
  // Whether the check has ended. Its stored form then changes only if it is explained later.
  absl::StatusOr<bool> HasEnded(int64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

  // See ReadHeaders in check_tables.h.
  absl::StatusOr<std::vector<v1::Check>> List(const CheckFilter& filter, int64_t first,
                                              int64_t limit) ABSL_LOCKS_EXCLUDED(mutex_);

  // Both run `body` with the connection. Write does so in a transaction, and Read without one.
  absl::Status Write(Body body) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Read(Body body) ABSL_LOCKS_EXCLUDED(mutex_);

  // Claims the database for this server. Fails if another server has it, since only one may run the
  // submitted checks.
  absl::Status BecomeServer() ABSL_LOCKS_EXCLUDED(mutex_);
  // The ids of the checks that some process is running, or that are submitted and wait for a
  // server.
  absl::StatusOr<std::vector<int64_t>> Running() ABSL_LOCKS_EXCLUDED(mutex_);

  // Calls ClaimBlobs of blob_tables.h in a transaction of its own.
  absl::StatusOr<std::vector<std::string>> ClaimBlobs(std::span<const std::string> ids)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<std::string> ReadWholeBlob(std::string_view id) ABSL_LOCKS_EXCLUDED(mutex_);
  // Passes a blob's chunks to `consume` until that returns false. No lock is held meanwhile.
  absl::Status ReadBlob(std::string_view id, absl::FunctionRef<bool(std::string)> consume)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  friend class Recording;

  Store(std::string path, DatabaseFile file, std::unique_ptr<Database> database,
        absl::Status writable)
      : path_(std::move(path)),
        file_(std::move(file)),
        database_(std::move(database)),
        writable_(std::move(writable)) {}

  // Stores `check` under a new id, and marks it as running until End.
  absl::StatusOr<int64_t> Begin(v1::Check check) ABSL_LOCKS_EXCLUDED(mutex_);
  // Marks a check that has a verdict as running again, and returns it as it was stored.
  absl::StatusOr<v1::Check> Reopen(int64_t id) ABSL_LOCKS_EXCLUDED(mutex_);
  void End(int64_t id) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status WriteLocked(Body body) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<v1::Check> GetLocked(int64_t id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string path_;
  absl::Mutex mutex_;
  DatabaseFile file_ ABSL_GUARDED_BY(mutex_);  // Before `database_`, to be closed after it.
  std::unique_ptr<Database> database_ ABSL_GUARDED_BY(mutex_);
  const absl::Status writable_;
};

}  // namespace lockstep::server
