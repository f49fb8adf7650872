#pragma once

// Keeping the database small, and copying it.

#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/store.h"

namespace lockstep::server {

// Keeps the checks that are younger than `keep`, are running, or vouch for a cache entry in use.
absl::StatusOr<v1::Garbage> CollectGarbage(Store& store, absl::Duration keep);

// Passes a copy of the database to `consume`, in chunks.
absl::Status Backup(Store& store, absl::FunctionRef<absl::Status(std::string_view)> consume);

}  // namespace lockstep::server
