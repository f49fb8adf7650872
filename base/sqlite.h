#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

struct sqlite3;
struct sqlite3_stmt;

namespace lockstep {

// A parameter that is a BLOB and not TEXT.
struct SqlBytes {
  std::string_view data;
};
using SqlValue = std::variant<std::nullptr_t, int64_t, double, std::string_view, SqlBytes>;
using SqlValues = absl::Span<const SqlValue>;

// One row of a result. It and its views last until the callback that got it returns.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const;
  // A TEXT or BLOB column.
  std::string_view Bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// One SQLite connection, for one thread at a time. Errors name the file and are fit for users.
class Database {
 public:
  // The file must exist. It is opened for reading alone unless `writable`.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path, bool writable);
  static absl::StatusOr<std::unique_ptr<Database>> OpenInMemory();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Returns a writable copy of the database, which is deleted when it is closed. Its errors name
  // the original file.
  absl::StatusOr<std::unique_ptr<Database>> TemporaryCopy();

  const std::string& path() const { return path_; }

  // Runs statements that take no parameters.
  absl::Status Script(const std::string& sql);

  // These run one statement, which stays prepared for the next time.
  absl::Status Execute(std::string_view sql, SqlValues values);
  absl::Status Query(std::string_view sql, SqlValues values,
                     absl::FunctionRef<void(const SqlRow&)> visit);
  // The first column of the last row. Zero if that is NULL, or if there is no row.
  absl::StatusOr<int64_t> Integer(std::string_view sql, SqlValues values = {});

  // Takes the write lock, runs `body`, and commits if that succeeds.
  absl::Status Transaction(absl::FunctionRef<absl::Status()> body);

  // The errors for a file that holds something it should not, or that cannot be changed.
  absl::Status Damaged(std::string_view what) const;
  absl::Status ReadOnly() const;

 private:
  explicit Database(std::string path) : path_(std::move(path)) {}
  static absl::StatusOr<std::unique_ptr<Database>> Connect(const std::string& path, int flags);
  absl::Status ToStatus(int code) const;

  std::string path_;
  sqlite3* connection_ = nullptr;
  std::map<std::string, sqlite3_stmt*, std::less<>> statements_;
};

}  // namespace lockstep
