#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "server/store/blob_tables.h"
#include "server/store/store.h"

namespace lockstep::server {

// Adds blobs to a Store. Threads may share it.
//
// Once a write has failed, every later one fails too, so that nothing stored names a lost blob.
class BlobWriter {
 public:
  explicit BlobWriter(Store& store) : store_(store) {}

  // Returns the id of a blob with this content. Each commit waits for the disk, so small blobs
  // stay in memory until the next Flush.
  absl::StatusOr<std::string> Keep(std::string_view content) ABSL_LOCKS_EXCLUDED(mutex_);

  // Writes the pending blobs, and whatever `also` writes, in one transaction.
  absl::Status Flush(Store::Body also = [](Database&) { return absl::OkStatus(); })
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  absl::Status Add(const std::string& id, std::string_view content) ABSL_LOCKS_EXCLUDED(mutex_);

  Store& store_;
  absl::Mutex mutex_;
  BlobBatch pending_ ABSL_GUARDED_BY(mutex_);
  size_t pending_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::server
