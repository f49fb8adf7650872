#include "server/store.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/blob_tables.h"
#include "server/check_tables.h"
#include "server/schema.h"

namespace lockstep {
namespace {

bool HasFailed(const v1::Check& check) {
  return check.verdict() != v1::Check::VERDICT_UNSPECIFIED &&
         check.verdict() != v1::Check::DETERMINISTIC;
}

// A failing verdict stands on its witnesses, but only a check that finished can pass.
void DescribeUnfinished(bool running, v1::Check& check) {
  if (HasFailed(check)) {
    check.add_notes(running ? "The findings are still being explained."
                            : "The check ended before its findings were explained.");
  } else if (running) {
    check.set_verdict(v1::Check::VERDICT_UNSPECIFIED);
    check.set_summary("no verdict yet");
  } else {
    check.set_verdict(v1::Check::ERROR);
    check.set_summary("the check ended without a result: its process was killed, or its disk full");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path, IfMissing if_missing) {
  const bool create = if_missing == IfMissing::kCreate;
  ASSIGN_OR_RETURN(DatabaseFile file, DatabaseFile::Open(path, create));
  const bool stand_in = file.empty() && !create;
  ASSIGN_OR_RETURN(std::unique_ptr<Database> database,
                   stand_in ? Database::OpenInMemory() : Database::Open(path, file.writable()));
  RETURN_IF_ERROR(Migrate(*database, SchemaMigrations()));
  absl::Status writable = file.writable() && !stand_in ? absl::OkStatus() : database->ReadOnly();
  return std::unique_ptr<Store>(
      new Store(std::move(file), std::move(database), std::move(writable)));
}

absl::StatusOr<v1::Check> Store::Get(int64_t id) {
  const absl::MutexLock lock(mutex_);
  if (id == 0) {
    ASSIGN_OR_RETURN(id, database_->Integer("SELECT max(id) FROM checks"));
    if (id == 0) return absl::NotFoundError("there are no checks yet");
  }
  return GetLocked(id);
}

absl::StatusOr<v1::Check> Store::GetLocked(int64_t id) {
  ASSIGN_OR_RETURN(StoredCheck stored, ReadCheck(*database_, id));
  if (stored.finished) return std::move(stored.check);
  const bool running = file_.IsRunning(id);
  if (!running) {
    // It may have finished between the two looks.
    ASSIGN_OR_RETURN(stored, ReadCheck(*database_, id));
  }
  if (!stored.finished) DescribeUnfinished(running, stored.check);
  return std::move(stored.check);
}

absl::StatusOr<std::vector<v1::Check>> Store::List(int64_t last, int64_t limit) {
  const absl::MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(std::vector<StoredCheck> headers, ReadHeaders(*database_, last, limit));
  std::vector<v1::Check> checks;
  for (auto& [check, finished] : headers) {
    if (!finished) {
      ASSIGN_OR_RETURN(check, GetLocked(check.id()));
      check.clear_runs();
      check.clear_experiments();
      check.clear_findings();
      check.clear_targets();
      check.clear_forks();
    }
    checks.push_back(std::move(check));
  }
  return checks;
}

absl::StatusOr<std::optional<size_t>> Store::SizeOfBlob(std::string_view id) {
  const absl::MutexLock lock(mutex_);
  return BlobSize(*database_, id);
}

absl::Status Store::ReadBlob(std::string_view id, absl::FunctionRef<bool(std::string)> consume) {
  ASSIGN_OR_RETURN(const std::optional<size_t> size, SizeOfBlob(id));
  if (!size) return absl::NotFoundError(absl::StrCat("there is no blob ", id));
  for (size_t offset = 0; offset < *size; offset += kBlobChunkSize) {
    std::string chunk;
    {
      const absl::MutexLock lock(mutex_);
      ASSIGN_OR_RETURN(chunk, ReadBlobChunk(*database_, id, *size, offset));
    }
    if (!consume(std::move(chunk))) return absl::CancelledError("the reader went away");
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Store::Begin(v1::Check check) {
  const absl::MutexLock lock(mutex_);
  check.clear_id();
  absl::Status status = WriteLocked([&](Database& database) -> absl::Status {
    mutex_.AssertHeld();
    ASSIGN_OR_RETURN(const int64_t id, NewCheckId(database));
    check.set_id(id);
    // Before the commit, so that nobody sees the row without its mark.
    file_.MarkRunning(id);
    return WriteCheck(database, check, /*finished=*/false);
  });
  if (status.ok()) return check.id();
  file_.MarkEnded(check.id());
  return status;
}

absl::StatusOr<v1::Check> Store::Reopen(int64_t id) {
  const absl::MutexLock lock(mutex_);
  StoredCheck stored;
  bool marked = false;
  // The transaction keeps other processes from looking and marking at the same time.
  absl::Status status = WriteLocked([&](Database& database) -> absl::Status {
    mutex_.AssertHeld();
    ASSIGN_OR_RETURN(stored, ReadCheck(database, id));
    if (file_.IsRunning(id))
      return absl::FailedPreconditionError(absl::StrCat("check ", id, " is still running"));
    // Its command is a stranger's.
    if (stored.check.imported())
      return absl::FailedPreconditionError(
          absl::StrCat("check ", id, " was imported; explain it where it ran"));
    if (!HasFailed(stored.check) && !stored.finished)
      return absl::FailedPreconditionError(absl::StrCat("check ", id, " ended without a verdict"));
    file_.MarkRunning(id);
    marked = true;
    return absl::OkStatus();
  });
  if (status.ok()) return std::move(stored.check);
  if (marked) file_.MarkEnded(id);
  return status;
}

void Store::End(int64_t id) {
  const absl::MutexLock lock(mutex_);
  file_.MarkEnded(id);
}

absl::Status Store::Write(absl::FunctionRef<absl::Status(Database&)> body) {
  const absl::MutexLock lock(mutex_);
  return WriteLocked(body);
}

absl::Status Store::WriteLocked(absl::FunctionRef<absl::Status(Database&)> body) {
  RETURN_IF_ERROR(writable_);
  Database& database = *database_;
  return database.Transaction([&]() -> absl::Status {
    // A newer Lockstep may have upgraded the file since this one opened it.
    RETURN_IF_ERROR(SchemaVersion(database, SchemaMigrations()).status());
    return body(database);
  });
}

}  // namespace lockstep
