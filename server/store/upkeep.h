#pragma once

// Keeping the database small, and copying it.

#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/store.h"

namespace lockstep::server {

// Removes checks and cache entries older than `keep`, and blobs that nothing names. A check stays
// while it is running or while a remaining cache entry relies on it.
absl::StatusOr<v1::Garbage> CollectGarbage(Store& store, absl::Duration keep);

// Passes a copy of the database to `consume`, in chunks.
absl::Status Backup(Store& store, absl::FunctionRef<absl::Status(std::string_view)> consume);

}  // namespace lockstep::server
