#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"
#include "server/sqlite.h"

// A check is read back from its serialised message, so no field can be lost for want of a column.
// The columns and the other tables are written with it, for queries in SQL.

namespace lockstep {

struct StoredCheck {
  v1::Check check;
  bool finished = false;
};

// Adds an empty row and returns its id. Call inside a transaction, and then WriteCheck.
absl::StatusOr<int64_t> NewCheckId(Database& database);

// Replaces all that is stored under `check.id()`. Call inside a transaction.
absl::Status WriteCheck(Database& database, const v1::Check& check, bool finished);

absl::StatusOr<StoredCheck> ReadCheck(Database& database, int64_t id);

// Up to `limit` checks with ids up to `last`, newest first, without runs, experiments or findings.
absl::StatusOr<std::vector<StoredCheck>> ReadHeaders(Database& database, int64_t last,
                                                     int64_t limit);

}  // namespace lockstep
