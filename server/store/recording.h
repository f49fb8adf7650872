#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"
#include "server/store/blob_writer.h"
#include "server/store/store.h"

namespace lockstep::server {

// Writes one check to a Store. The check counts as running for as long as this exists. Threads may
// share it.
class Recording {
 public:
  // Stores `check` under a new id.
  static absl::StatusOr<std::unique_ptr<Recording>> Begin(Store& store, const v1::Check& check);
  // Reopens a stored check in order to explain it, and copies it to `check`.
  static absl::StatusOr<std::unique_ptr<Recording>> Reopen(Store& store, int64_t id,
                                                           v1::Check& check);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  int64_t id() const { return id_; }

  // See BlobWriter::Keep.
  absl::StatusOr<std::string> Keep(std::string_view content) { return blobs_.Keep(content); }

  // Replaces the stored check with `check`, whose id must be `id()`.
  absl::Status Save(const v1::Check& check, bool finished);

  // Stores a final `check` that names no blob. Unlike Save, it can succeed after a blob failed to
  // be written.
  absl::Status SaveFailure(const v1::Check& check);

  // Removes the check, and frees its id unless a later one has been given out.
  absl::Status Discard();

 private:
  Recording(Store& store, int64_t id) : store_(store), id_(id), blobs_(store) {}

  Store& store_;
  const int64_t id_;
  BlobWriter blobs_;
};

}  // namespace lockstep::server
