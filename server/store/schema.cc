#include "server/store/schema.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace lockstep::server {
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
    R"sql(
ALTER TABLE checks ADD COLUMN repository TEXT;
ALTER TABLE checks ADD COLUMN commit_hash TEXT;
ALTER TABLE checks ADD COLUMN branch TEXT;
ALTER TABLE checks ADD COLUMN pull_request INTEGER;
ALTER TABLE checks ADD COLUMN submitter TEXT;
CREATE INDEX checks_by_time ON checks (started_at);
CREATE INDEX checks_by_commit ON checks (commit_hash, started_at);
CREATE INDEX checks_by_pull_request ON checks (pull_request, started_at);
CREATE INDEX checks_by_repository ON checks (repository, started_at);
CREATE INDEX checks_by_repository_and_verdict ON checks (repository, verdict, started_at);
CREATE INDEX checks_by_suite ON checks (suite, started_at);
CREATE INDEX checks_by_suite_and_verdict ON checks (suite, verdict, started_at);
CREATE INDEX checks_by_verdict ON checks (verdict, started_at);
ALTER TABLE blobs ADD COLUMN used_at INTEGER NOT NULL DEFAULT 0;

CREATE TABLE submissions (
  check_id INTEGER PRIMARY KEY REFERENCES checks ON DELETE CASCADE,
  retry_key TEXT UNIQUE,
  request BLOB
) STRICT;
CREATE INDEX open_submissions ON submissions (check_id) WHERE request IS NOT NULL;

CREATE TABLE events (
  check_id INTEGER NOT NULL REFERENCES checks ON DELETE CASCADE,
  sequence INTEGER NOT NULL,
  progress BLOB NOT NULL,
  PRIMARY KEY (check_id, sequence)
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
  name TEXT PRIMARY KEY,
  role TEXT NOT NULL,
  hash TEXT UNIQUE,
  created_at TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE cache_entries (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  action TEXT NOT NULL,
  check_id INTEGER NOT NULL REFERENCES checks ON DELETE CASCADE,
  used_at INTEGER NOT NULL,
  result BLOB NOT NULL
) STRICT;
CREATE INDEX cache_entries_by_action ON cache_entries (action);
CREATE INDEX cache_entries_by_check ON cache_entries (check_id);

CREATE TABLE compiles (
  submitter TEXT NOT NULL,
  directory TEXT NOT NULL,
  output TEXT NOT NULL,
  verdict TEXT NOT NULL,
  check_id INTEGER NOT NULL,
  used_at INTEGER NOT NULL,
  PRIMARY KEY (submitter, directory, output)
) STRICT, WITHOUT ROWID;

CREATE VIEW check_history AS
SELECT id, started_at, seconds, verdict, summary, suite, command, repository, commit_hash, branch,
  pull_request, submitter
FROM checks WHERE finished;

CREATE VIEW finding_history AS
SELECT check_id, started_at, suite, repository, commit_hash, branch, pull_request, kind, unit, tool,
  stage, cause, confirmed, site, remedy
FROM findings JOIN checks ON check_id = id;
)sql",
    R"sql(
CREATE TABLE gaps (
  check_id INTEGER NOT NULL REFERENCES checks ON DELETE CASCADE,
  position INTEGER NOT NULL,
  kind TEXT NOT NULL,
  what TEXT NOT NULL,
  hides_output INTEGER NOT NULL,
  allowed INTEGER NOT NULL,
  remedy TEXT NOT NULL,
  PRIMARY KEY (check_id, position)
) STRICT, WITHOUT ROWID;

CREATE VIEW gap_history AS
SELECT check_id, started_at, suite, repository, commit_hash, branch, pull_request, kind, what,
  hides_output, allowed, remedy
FROM gaps JOIN checks ON check_id = id;

CREATE TABLE compile_products (
  submitter TEXT NOT NULL,
  path TEXT NOT NULL,
  digest TEXT NOT NULL,
  used_at INTEGER NOT NULL,
  PRIMARY KEY (submitter, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX compile_products_by_digest ON compile_products (submitter, digest);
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

}  // namespace lockstep::server
