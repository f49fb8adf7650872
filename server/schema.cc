#include "server/schema.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

// Add to the end; never edit an entry that has been released. docs/service.md describes the result.
constexpr std::string_view kMigrations[] = {
    R"sql(
CREATE TABLE checks (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  finished INTEGER NOT NULL DEFAULT 0,
  verdict TEXT,
  summary TEXT,
  command TEXT,
  directory TEXT,
  suite TEXT,
  seed TEXT,
  started_at TEXT,
  seconds REAL,
  units_compared INTEGER,
  stages_compared INTEGER,
  outputs_compared INTEGER,
  header BLOB,
  body BLOB
) STRICT;

CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  check_id INTEGER NOT NULL REFERENCES checks ON DELETE CASCADE,
  experiment INTEGER NOT NULL,
  position INTEGER NOT NULL,
  exit_code INTEGER NOT NULL,
  seconds REAL,
  cpu_seconds REAL,
  trace TEXT,
  purpose TEXT NOT NULL,
  UNIQUE (check_id, experiment, position)
) STRICT;

CREATE TABLE conditions (
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  dimension TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (run_id, dimension)
) STRICT, WITHOUT ROWID;

CREATE TABLE outputs (
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,
  path TEXT NOT NULL,
  digest TEXT NOT NULL,
  size INTEGER NOT NULL,
  blob TEXT,
  PRIMARY KEY (run_id, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE findings (
  check_id INTEGER NOT NULL REFERENCES checks ON DELETE CASCADE,
  position INTEGER NOT NULL,
  kind TEXT NOT NULL,
  unit TEXT NOT NULL,
  tool TEXT NOT NULL,
  stage TEXT NOT NULL,
  cause TEXT NOT NULL,
  confirmed INTEGER NOT NULL,
  site TEXT NOT NULL,
  remedy TEXT NOT NULL,
  remedy_runs INTEGER NOT NULL,
  PRIMARY KEY (check_id, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (
  id TEXT PRIMARY KEY,
  size INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE blob_chunks (
  blob TEXT NOT NULL,
  position INTEGER NOT NULL,
  data BLOB NOT NULL,
  PRIMARY KEY (blob, position)
) STRICT;
)sql",
};

}  // namespace

Migrations SchemaMigrations() { return kMigrations; }

absl::StatusOr<size_t> SchemaVersion(Database& database, Migrations migrations) {
  ASSIGN_OR_RETURN(const int64_t version, database.Integer("PRAGMA user_version"));
  if (version < 0) return database.Damaged("its schema version is negative");
  if (std::cmp_greater(version, migrations.size())) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the database ", database.path(), " is from a newer Lockstep (schema version ", version,
        "; this one reads up to ", migrations.size(), "): upgrade, or name another with --db"));
  }
  return version;
}

absl::Status Migrate(Database& database, Migrations migrations) {
  ASSIGN_OR_RETURN(const size_t seen, SchemaVersion(database, migrations));
  if (seen == migrations.size()) return absl::OkStatus();
  return database.Transaction([&]() -> absl::Status {
    // Another process may have migrated while this one waited for the lock.
    ASSIGN_OR_RETURN(const size_t version, SchemaVersion(database, migrations));
    for (const std::string_view script : migrations.subspan(version)) {
      RETURN_IF_ERROR(database.Script(std::string(script)));
    }
    return database.Script(absl::StrCat("PRAGMA application_id = ", kApplicationId,
                                        "; PRAGMA user_version = ", migrations.size()));
  });
}

}  // namespace lockstep
