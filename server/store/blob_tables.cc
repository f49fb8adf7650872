#include "server/store/blob_tables.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/store/compression.h"

namespace lockstep::server {

absl::Status WriteBlobs(Database& database, const BlobBatch& batch) {
  for (const BlobBatch::Chunk& chunk : batch.chunks) {
    RETURN_IF_ERROR(database.Execute("INSERT OR IGNORE INTO blob_chunks VALUES (?, ?, ?)",
                                     {chunk.blob, chunk.position, SqlBytes{chunk.frame}}));
  }
  for (const auto& [id, size] : batch.sizes) {
    // Another process, failing to store the same content, may have dropped the earlier chunks.
    ASSIGN_OR_RETURN(const int64_t chunks,
                     database.Integer("SELECT count(*) FROM blob_chunks WHERE blob = ?", {id}));
    if (std::cmp_not_equal(chunks, (size + kBlobChunkSize - 1) / kBlobChunkSize)) {
      return absl::AbortedError(
          absl::StrCat("part of blob ", id, " was removed from ", database.path()));
    }
    RETURN_IF_ERROR(
        database.Execute("INSERT OR REPLACE INTO blobs VALUES (?, ?, unixepoch())", {id, size}));
  }
  return absl::OkStatus();
}

absl::Status DropUnfinishedBlob(Database& database, std::string_view id) {
  return database.Execute(
      "DELETE FROM blob_chunks WHERE blob = ?1 AND NOT EXISTS (SELECT 1 FROM blobs WHERE id = ?1)",
      {id});
}

absl::StatusOr<std::vector<std::string>> ClaimBlobs(Database& database,
                                                    std::span<const std::string> ids) {
  std::vector<std::string> missing;
  for (const std::string& id : ids) {
    ASSIGN_OR_RETURN(const std::optional<size_t> size, BlobSize(database, id));
    if (!size) missing.push_back(id);
    RETURN_IF_ERROR(database.Execute(
        "UPDATE blobs SET used_at = unixepoch() WHERE id = ? AND used_at < unixepoch() - ?",
        {id, kSecondsBetweenUses}));
  }
  return missing;
}

absl::StatusOr<std::optional<size_t>> BlobSize(Database& database, std::string_view id) {
  std::optional<size_t> size;
  RETURN_IF_ERROR(database.Query("SELECT size FROM blobs WHERE id = ?", {id},
                                 [&](const SqlRow& row) { size = row.Integer(0); }));
  return size;
}

absl::StatusOr<std::string> ReadBlobChunk(Database& database, std::string_view id, size_t size,
                                          size_t offset) {
  std::optional<std::string> content;
  RETURN_IF_ERROR(database.Query(
      "SELECT data FROM blob_chunks WHERE blob = ? AND position = ?",
      {id, static_cast<int64_t>(offset / kBlobChunkSize)},
      [&](const SqlRow& row) { content = Decompress(row.Bytes(0), kBlobChunkSize); }));
  if (!content || content->size() != std::min(kBlobChunkSize, size - offset)) {
    return database.Damaged(absl::StrCat("blob ", id, " cannot be read"));
  }
  return *std::move(content);
}

}  // namespace lockstep::server
