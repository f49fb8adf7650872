#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "proto/check.pb.h"
#include "server/blob_tables.h"
#include "server/store.h"

namespace lockstep {

// Writes one check to a Store. The check counts as running for as long as this exists. Threads may
// share it.
//
// Once a write has failed, every later one fails too, so no stored check names a lost blob.
class Recording {
 public:
  // Stores `check` under a new id.
  static absl::StatusOr<std::unique_ptr<Recording>> Begin(Store& store, const v1::Check& check);
  // Goes on with a stored check, which it copies to `check`.
  static absl::StatusOr<std::unique_ptr<Recording>> Reopen(Store& store, int64_t id,
                                                           v1::Check& check);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  int64_t id() const { return id_; }

  // Returns the id of a blob with this content. Each commit waits for the disk, so small blobs
  // stay in memory until the next Save.
  absl::StatusOr<std::string> Keep(std::string_view content) ABSL_LOCKS_EXCLUDED(mutex_);

  // Replaces the stored check with `check`, whose id must be `id()`.
  absl::Status Save(const v1::Check& check, bool finished) ABSL_LOCKS_EXCLUDED(mutex_);

  // Finishes with a check that names no blob. Tried even after a failure.
  absl::Status SaveFailure(const v1::Check& check);

 private:
  Recording(Store& store, int64_t id) : store_(store), id_(id) {}

  absl::Status AddBlob(const std::string& id, std::string_view content) ABSL_LOCKS_EXCLUDED(mutex_);
  // Writes the pending blobs, and whatever `also` writes, in one transaction.
  absl::Status Flush(absl::FunctionRef<absl::Status(Database&)> also)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Store& store_;
  const int64_t id_;
  absl::Mutex mutex_;
  BlobBatch pending_ ABSL_GUARDED_BY(mutex_);
  size_t pending_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep
