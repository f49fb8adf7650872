#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/sqlite.h"
#include "proto/check.pb.h"

// A check is read back from its serialised message, so no field can be lost for want of a column.
// The columns and the other tables are written with it, for queries in SQL.

namespace lockstep::server {

inline constexpr size_t kLargestMessage = INT32_MAX;

struct StoredCheck {
  v1::Check check;
  bool finished = false;
  // The check was submitted and is unfinished, so the next server to start will resume it.
  bool queued = false;
};

// Empty fields match any check. Times have the form of `started_at`, such as
// "2026-01-31T12:00:00Z".
struct CheckFilter {
  bool operator==(const CheckFilter&) const = default;

  std::string repository;
  std::string commit;
  int64_t pull_request = 0;
  std::string suite;
  std::string verdict;
  std::string since;
  std::string until;
  std::string branch;
  std::string commit_prefix;
};

// Adds an empty row and returns its id. Call inside a transaction, and then WriteCheck.
absl::StatusOr<int64_t> NewCheckId(Database& database);

// Replaces all that is stored under `check.id()`. Call inside a transaction.
absl::Status WriteCheck(Database& database, const v1::Check& check, bool finished);

absl::StatusOr<StoredCheck> ReadCheck(Database& database, int64_t id);

// Up to `limit` checks, newest first, without runs, experiments or findings. They begin with check
// `first`, unless that is zero.
absl::StatusOr<std::vector<StoredCheck>> ReadHeaders(Database& database, const CheckFilter& filter,
                                                     int64_t first, int64_t limit);

}  // namespace lockstep::server
