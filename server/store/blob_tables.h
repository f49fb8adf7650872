#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/sqlite.h"
#include "proto/files.h"

namespace lockstep::server {

// Content is cut into chunks of this size, each compressed by itself. Part of the stored format.
inline constexpr size_t kBlobChunkSize = size_t{1} << 20;

// A blob's `used_at` is renewed only once it is this old, since each write waits for the disk.
inline constexpr int64_t kSecondsBetweenUses = 3600;

// What one transaction adds. A large blob's chunks are spread over several batches, so that other
// processes can write in between. A blob exists once the batch that lists it in `sizes` has been
// committed.
struct BlobBatch {
  struct Chunk {
    std::string blob;
    int64_t position = 0;
    std::string frame;
  };
  std::vector<Chunk> chunks;
  std::map<std::string, int64_t> sizes;
};

// Call inside a transaction.
absl::Status WriteBlobs(Database& database, const BlobBatch& batch);

// Frees the chunks of a blob that was not completed.
absl::Status DropUnfinishedBlob(Database& database, std::string_view id);

// Call inside a transaction. Marks these blobs as recently used, which protects them from garbage
// collection. Returns the ids of those that are missing.
absl::StatusOr<std::vector<std::string>> ClaimBlobs(Database& database,
                                                    std::span<const std::string> ids);

// Nothing if there is no such blob.
absl::StatusOr<std::optional<size_t>> BlobSize(Database& database, std::string_view id);

// The content of a blob of `size` bytes from `offset`, a multiple of the chunk size, to the end of
// that chunk.
absl::StatusOr<std::string> ReadBlobChunk(Database& database, std::string_view id, size_t size,
                                          size_t offset);

}  // namespace lockstep::server
