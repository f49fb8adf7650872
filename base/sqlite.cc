#include "base/sqlite.h"

#include <sqlite3.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

constexpr int kBusyTimeoutMs = 60'000;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  // SQLite takes a null pointer for NULL, and an empty view may hold one.
  static const char* Data(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, index); }
  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, Data(text), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  int operator()(SqlBytes bytes) const {
    return sqlite3_bind_blob64(statement, index, Data(bytes.data), bytes.data.size(),
                               SQLITE_STATIC);
  }
};

}  // namespace

int64_t SqlRow::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view SqlRow::Bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path, bool writable) {
  return Connect(path, writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenInMemory() {
  return Connect(":memory:", SQLITE_OPEN_READWRITE);
}

absl::StatusOr<std::unique_ptr<Database>> Database::Connect(const std::string& path, int flags) {
  std::unique_ptr<Database> database(new Database(path));
  RETURN_IF_ERROR(database->ToStatus(sqlite3_open_v2(path.c_str(), &database->connection_,
                                                     flags | SQLITE_OPEN_EXRESCODE, nullptr)));
  sqlite3_busy_timeout(database->connection_, kBusyTimeoutMs);
  // With secure_delete, what is deleted or overwritten does not linger in free pages.
  RETURN_IF_ERROR(database->Script(
      "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON"));
  return database;
}

absl::StatusOr<std::unique_ptr<Database>> Database::TemporaryCopy() {
  ASSIGN_OR_RETURN(std::unique_ptr<Database> copy, Connect("", SQLITE_OPEN_READWRITE));
  copy->path_ = path_;
  RETURN_IF_ERROR(copy->Script("PRAGMA temp_store = FILE"));
  sqlite3_backup* backup = sqlite3_backup_init(copy->connection_, "main", connection_, "main");
  if (backup == nullptr) return copy->ToStatus(sqlite3_errcode(copy->connection_));
  const int code = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  RETURN_IF_ERROR(copy->ToStatus(code));
  return copy;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Database::Script(const std::string& sql) {
  return ToStatus(sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Database::Execute(std::string_view sql, SqlValues values) {
  return Query(sql, values, [](const SqlRow&) {});
}

absl::Status Database::Query(std::string_view sql, SqlValues values,
                             absl::FunctionRef<void(const SqlRow&)> visit) {
  auto prepared = statements_.find(sql);
  if (prepared == statements_.end()) {
    sqlite3_stmt* fresh = nullptr;
    RETURN_IF_ERROR(ToStatus(sqlite3_prepare_v2(connection_, sql.data(),
                                                static_cast<int>(sql.size()), &fresh, nullptr)));
    prepared = statements_.emplace(sql, fresh).first;
  }
  sqlite3_stmt* statement = prepared->second;
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  int index = 0;
  for (const SqlValue& value : values) {
    RETURN_IF_ERROR(ToStatus(std::visit(Binder{statement, ++index}, value)));
  }
  for (;;) {
    const int code = sqlite3_step(statement);
    if (code != SQLITE_ROW) return ToStatus(code);
    visit(SqlRow(statement));
  }
}

absl::StatusOr<int64_t> Database::Integer(std::string_view sql, SqlValues values) {
  int64_t result = 0;
  RETURN_IF_ERROR(Query(sql, values, [&](const SqlRow& row) { result = row.Integer(0); }));
  return result;
}

absl::Status Database::Transaction(absl::FunctionRef<absl::Status()> body) {
  // A reader that turns into a writer would get SQLITE_BUSY without waiting.
  RETURN_IF_ERROR(Script("BEGIN IMMEDIATE"));
  absl::Status status = body();
  if (status.ok()) status = Script("COMMIT");
  if (sqlite3_get_autocommit(connection_) == 0) status.Update(Script("ROLLBACK"));
  return status;
}

absl::Status Database::Damaged(std::string_view what) const {
  return absl::DataLossError(absl::StrCat("the database ", path_, " is damaged: ", what));
}

absl::Status Database::ReadOnly() const {
  return absl::FailedPreconditionError(absl::StrCat(
      "the database ", path_, " is read-only: make it and its folder writable, or name another",
      " with --db"));
}

absl::Status Database::ToStatus(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  const int kind = code & 0xff;
  const int error =
      kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN ? sqlite3_system_errno(connection_) : 0;
  if (kind == SQLITE_FULL || error == ENOSPC || error == EDQUOT) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot write to the database ", path_, ": the disk is full"));
  }
  if (kind == SQLITE_READONLY || error == EROFS) return ReadOnly();
  if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB) return Damaged(sqlite3_errmsg(connection_));
  if (kind == SQLITE_BUSY) {
    return absl::AbortedError(
        absl::StrCat("another process has kept the database ", path_, " locked for a minute"));
  }
  const std::string message =
      absl::StrCat("cannot use the database ", path_, ": ", sqlite3_errmsg(connection_));
  return error == 0 ? absl::InternalError(message) : absl::ErrnoToStatus(error, message);
}

}  // namespace lockstep
