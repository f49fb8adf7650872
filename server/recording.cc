#include "server/recording.h"

#include <optional>
#include <utility>

#include "base/status_macros.h"
#include "server/check_tables.h"
#include "server/compression.h"

namespace lockstep {
namespace {

// Bounds both the memory that waits and the time for which other processes are locked out.
constexpr size_t kBatchBytes = size_t{16} << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Recording>> Recording::Begin(Store& store, const v1::Check& check) {
  ASSIGN_OR_RETURN(const int64_t id, store.Begin(check));
  return std::unique_ptr<Recording>(new Recording(store, id));
}

absl::StatusOr<std::unique_ptr<Recording>> Recording::Reopen(Store& store, int64_t id,
                                                             v1::Check& check) {
  ASSIGN_OR_RETURN(check, store.Reopen(id));
  return std::unique_ptr<Recording>(new Recording(store, id));
}

Recording::~Recording() { store_.End(id_); }

absl::StatusOr<std::string> Recording::Keep(std::string_view content) {
  std::string id = BlobId(content);
  {
    const absl::MutexLock lock(mutex_);
    RETURN_IF_ERROR(failure_);
    if (pending_.sizes.contains(id)) return id;
  }
  absl::Status status = AddBlob(id, content);
  if (status.ok()) return id;
  store_.Write([&](Database& database) { return DropUnfinishedBlob(database, id); }).IgnoreError();
  const absl::MutexLock lock(mutex_);
  failure_.Update(status);
  return status;
}

absl::Status Recording::AddBlob(const std::string& id, std::string_view content) {
  ASSIGN_OR_RETURN(const std::optional<size_t> stored, store_.SizeOfBlob(id));
  if (stored) return absl::OkStatus();
  int64_t position = 0;
  for (size_t offset = 0; offset < content.size(); offset += kBlobChunkSize) {
    std::string frame = Compress(content.substr(offset, kBlobChunkSize));
    const absl::MutexLock lock(mutex_);
    pending_bytes_ += frame.size();
    pending_.chunks.push_back({id, position++, std::move(frame)});
    if (pending_bytes_ >= kBatchBytes) {
      RETURN_IF_ERROR(Flush([](Database&) { return absl::OkStatus(); }));
    }
  }
  const absl::MutexLock lock(mutex_);
  pending_.sizes.emplace(id, content.size());
  return failure_;
}

absl::Status Recording::Save(const v1::Check& check, bool finished) {
  const absl::MutexLock lock(mutex_);
  return Flush([&](Database& database) { return WriteCheck(database, check, finished); });
}

absl::Status Recording::SaveFailure(const v1::Check& check) {
  return store_.Write(
      [&](Database& database) { return WriteCheck(database, check, /*finished=*/true); });
}

absl::Status Recording::Flush(absl::FunctionRef<absl::Status(Database&)> also) {
  const BlobBatch batch = std::exchange(pending_, {});
  pending_bytes_ = 0;
  RETURN_IF_ERROR(failure_);
  failure_ = store_.Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(WriteBlobs(database, batch));
    return also(database);
  });
  return failure_;
}

}  // namespace lockstep
