#include "server/store/blob_writer.h"

#include <utility>

#include "base/status_macros.h"
#include "server/store/compression.h"

namespace lockstep::server {
namespace {

// Bounds both the memory that waits and the time for which other processes are locked out.
constexpr size_t kBatchBytes = size_t{16} << 20;

}  // namespace

absl::StatusOr<std::string> BlobWriter::Keep(std::string_view content) {
  std::string id = BlobId(content);
  {
    const absl::MutexLock lock(mutex_);
    RETURN_IF_ERROR(failure_);
    if (pending_.sizes.contains(id)) return id;
  }
  absl::Status status = Add(id, content);
  if (status.ok()) return id;
  store_.Write([&](Database& database) { return DropUnfinishedBlob(database, id); }).IgnoreError();
  const absl::MutexLock lock(mutex_);
  failure_.Update(status);
  return status;
}

absl::Status BlobWriter::Add(const std::string& id, std::string_view content) {
  ASSIGN_OR_RETURN(const std::vector<std::string> missing, store_.ClaimBlobs({&id, 1}));
  if (missing.empty()) return absl::OkStatus();
  int64_t position = 0;
  for (size_t offset = 0; offset < content.size(); offset += kBlobChunkSize) {
    std::string frame = Compress(content.substr(offset, kBlobChunkSize));
    absl::ReleasableMutexLock lock(mutex_);
    pending_bytes_ += frame.size();
    pending_.chunks.push_back({id, position++, std::move(frame)});
    const bool is_full = pending_bytes_ >= kBatchBytes;
    lock.Release();
    if (is_full) RETURN_IF_ERROR(Flush());
  }
  const absl::MutexLock lock(mutex_);
  pending_.sizes.emplace(id, content.size());
  return failure_;
}

absl::Status BlobWriter::Flush(Store::Body also) {
  const absl::MutexLock lock(mutex_);
  const BlobBatch batch = std::exchange(pending_, {});
  pending_bytes_ = 0;
  RETURN_IF_ERROR(failure_);
  failure_ = store_.Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(WriteBlobs(database, batch));
    return also(database);
  });
  return failure_;
}

}  // namespace lockstep::server
