#include "server/compile_tables.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/blob_tables.h"
#include "server/compression.h"

namespace lockstep {
namespace {

constexpr int64_t kMostEntriesOfAction = 16;
constexpr int kMostFailures = 1000;

// One that is damaged is just a miss.
absl::Status Visit(Database& database, std::string_view rest, SqlValues values,
                   absl::FunctionRef<void(const v1::CompileResult&)> visit) {
  return database.Query(
      absl::StrCat("SELECT id, result FROM cache_entries ", rest), values, [&](const SqlRow& row) {
        v1::CompileResult result;
        const auto bytes = Decompress(row.Bytes(1), std::numeric_limits<int32_t>::max());
        if (!bytes || !result.ParseFromString(*bytes)) return;
        result.set_entry(row.Integer(0));
        visit(result);
      });
}

// A compile with other flags takes the place of the one before it, so it goes by its output.
std::string NameOf(const v1::CompileRequest& request) {
  if (!request.source().empty()) return absl::StrCat(request.source(), " for ", request.target());
  const auto flag = std::ranges::find(request.command(), "-o");
  if (request.command().end() - flag >= 2) return AbsolutePath(flag[1], request.directory());
  return ShellQuote(std::vector(request.command().begin(), request.command().end()));
}

}  // namespace

absl::StatusOr<std::vector<v1::CompileResult>> ReadCacheEntries(Database& database,
                                                                std::string_view action) {
  std::vector<v1::CompileResult> entries;
  RETURN_IF_ERROR(Visit(database, "WHERE action = ? ORDER BY id DESC", {action},
                        [&](const v1::CompileResult& entry) { entries.push_back(entry); }));
  return entries;
}

absl::Status VisitCacheEntries(Database& database,
                               absl::FunctionRef<void(const v1::CompileResult&)> visit) {
  return Visit(database, "", {}, visit);
}

std::vector<std::string> BlobsOf(const v1::CompileResult& result) {
  std::vector<std::string> ids;
  const auto add = [&](const v1::File& file) {
    ids.insert(ids.end(), file.chunks().begin(), file.chunks().end());
  };
  add(result.standard_output());
  add(result.standard_error());
  std::ranges::for_each(result.artifacts(), add);
  return ids;
}

absl::Status AddCacheEntry(Database& database, std::string_view action,
                           const v1::CompileResult& result) {
  RETURN_IF_ERROR(database.Execute(
      "INSERT INTO cache_entries (action, check_id, used_at, result) VALUES (?, ?, unixepoch(), ?)",
      {action, result.check(), SqlBytes{Compress(result.SerializeAsString())}}));
  return database.Execute(
      "DELETE FROM cache_entries WHERE id IN (SELECT id FROM cache_entries WHERE action = ? "
      "ORDER BY used_at DESC, id DESC LIMIT -1 OFFSET ?)",
      {action, kMostEntriesOfAction});
}

// Rows that are recent and right stay as they are, so that a hit waits for no disk.
absl::Status NoteCompile(Database& database, std::string_view submitter,
                         const v1::CompileRequest& request, const v1::CompileResult& result) {
  RETURN_IF_ERROR(database.Execute(
      "UPDATE cache_entries SET used_at = unixepoch() WHERE id = ? AND used_at < unixepoch() - ?",
      {result.entry(), kSecondsBetweenUses}));
  return database.Execute(
      "INSERT INTO compiles VALUES (?1, ?2, ?3, ?4, ?5, unixepoch()) ON CONFLICT DO UPDATE SET "
      "verdict = ?4, check_id = ?5, used_at = unixepoch() "
      "WHERE verdict != ?4 OR check_id != ?5 OR used_at < unixepoch() - ?6",
      {submitter, ValidUtf8(request.directory() + "/"), ValidUtf8(NameOf(request)),
       result.check() != 0 ? v1::Check::Verdict_Name(result.verdict()) : "", result.check(),
       kSecondsBetweenUses});
}

absl::StatusOr<v1::Coverage> ReadCoverage(Database& database, std::string_view submitter,
                                          std::string_view directory) {
  const std::string folder = ValidUtf8(directory == "/" ? "" : directory);
  v1::Coverage coverage;
  // "0" comes right after "/".
  RETURN_IF_ERROR(
      database.Query("SELECT verdict, output, check_id FROM compiles WHERE submitter = ? AND "
                     "directory >= ? AND directory < ?",
                     {submitter, folder + "/", folder + "0"}, [&](const SqlRow& row) {
                       coverage.set_compiles(coverage.compiles() + 1);
                       if (row.Bytes(0) == "DETERMINISTIC")
                         coverage.set_deterministic(coverage.deterministic() + 1);
                       if (row.Bytes(0) != "NONDETERMINISTIC") return;
                       coverage.set_nondeterministic(coverage.nondeterministic() + 1);
                       if (coverage.failures_size() == kMostFailures) return;
                       v1::Coverage::Compile& failure = *coverage.add_failures();
                       failure.set_output(row.Bytes(1));
                       failure.set_check(row.Integer(2));
                     }));
  return coverage;
}

}  // namespace lockstep
