#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "base/sqlite.h"

namespace lockstep::server {

// SQLite's `application_id` for Lockstep's files: "LKST".
inline constexpr int32_t kApplicationId = 0x4c4b5354;

// SQL scripts. Entry i takes a database from schema version i to i + 1.
using Migrations = std::span<const std::string_view>;

Migrations SchemaMigrations();

// Brings the database to the last version, wholly or not at all. Writes nothing to one that is
// there already, and refuses one that is past it.
absl::Status Migrate(Database& database, Migrations migrations);

// The database's version. An error if that is past the last of `migrations`.
absl::StatusOr<size_t> SchemaVersion(Database& database, Migrations migrations);

}  // namespace lockstep::server
