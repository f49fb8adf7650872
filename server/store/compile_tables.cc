#include "server/store/compile_tables.h"

#include <algorithm>
#include <limits>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/files.h"
#include "server/store/blob_tables.h"
#include "server/store/compression.h"

namespace lockstep::server {
namespace {

constexpr int64_t kMostEntriesOfAction = 16;
constexpr int kMostListed = 1000;

// Visits the entries that the SQL in `rest` selects. A damaged entry is skipped, which makes it a
// cache miss.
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

// Returns the name under which a compile counts towards coverage. That is its output where
// possible, so that a compile with changed flags replaces the earlier record.
std::string NameOf(const v1::CompileRequest& request) {
  if (!request.source().empty()) return absl::StrCat(request.source(), " for ", request.target());
  const auto flag = std::ranges::find(request.command(), "-o");
  if (request.command().end() - flag >= 2) return AbsolutePath(flag[1], request.directory());
  return ShownCommand(request);
}

std::string DigestOf(const v1::File& file) { return BlobId(absl::StrJoin(file.chunks(), "")); }

// Records the files that a compile wrote. A file's digest is recorded only if the compile is
// deterministic, since another run could otherwise give other bytes.
absl::Status NoteProducts(Database& database, std::string_view submitter,
                          const v1::CompileResult& result) {
  for (const v1::File& file : result.artifacts()) {
    if (file.kind() != v1::File::REGULAR) continue;
    RETURN_IF_ERROR(database.Execute(
        "INSERT INTO compile_products VALUES (?1, ?2, ?3, unixepoch()) ON CONFLICT DO UPDATE SET "
        "digest = ?3, used_at = unixepoch() WHERE digest != ?3 OR used_at < unixepoch() - ?4",
        {submitter, ValidUtf8(file.path()),
         result.verdict() == v1::Check::DETERMINISTIC && file.has_content() ? DigestOf(file) : "",
         kSecondsBetweenUses}));
  }
  return absl::OkStatus();
}

// An object is on record if a checked compile gave its bytes, under any name, or if the last
// compile to write its path left the content unknown.
absl::StatusOr<bool> IsOnRecord(Database& database, std::string_view submitter,
                                const v1::File& object, const std::set<std::string>& outputs) {
  const std::string path = ValidUtf8(object.path());
  const std::string digest = DigestOf(object);
  // Rows from before products were recorded have only the name of the output.
  bool by_name = outputs.contains(path);
  bool by_content = false;
  RETURN_IF_ERROR(database.Query(
      "SELECT digest FROM compile_products WHERE submitter = ?1 AND path = ?2 UNION ALL "
      "SELECT digest FROM compile_products WHERE submitter = ?1 AND digest = ?3",
      {submitter, path, digest}, [&](const SqlRow& row) {
        by_name = false;
        by_content = by_content || row.Bytes(0).empty() || row.Bytes(0) == digest;
      }));
  return by_name || by_content;
}

}  // namespace

std::string ShownCommand(const v1::CompileRequest& request) {
  const std::vector<std::string> command(request.command().begin(), request.command().end());
  std::vector<std::string> variables(request.environment().begin(), request.environment().end());
  variables.insert(variables.end(), request.unkeyed_environment().begin(),
                   request.unkeyed_environment().end());
  const Secrets secrets(variables, command);
  std::vector<std::string> words;
  words.reserve(command.size());
  for (const std::string& word : command) words.push_back(secrets.Mask(word));
  return request.source() + ShellQuote(words);
}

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

// Rows that are recent and correct are not rewritten, so that a cache hit does not wait for the
// disk.
absl::Status NoteCompile(Database& database, std::string_view submitter,
                         const v1::CompileRequest& request, const v1::CompileResult& result) {
  RETURN_IF_ERROR(database.Execute(
      "UPDATE cache_entries SET used_at = unixepoch() WHERE id = ? AND used_at < unixepoch() - ?",
      {result.entry(), kSecondsBetweenUses}));
  RETURN_IF_ERROR(NoteProducts(database, submitter, result));
  return database.Execute(
      "INSERT INTO compiles VALUES (?1, ?2, ?3, ?4, ?5, unixepoch()) ON CONFLICT DO UPDATE SET "
      "verdict = ?4, check_id = ?5, used_at = unixepoch() "
      "WHERE verdict != ?4 OR check_id != ?5 OR used_at < unixepoch() - ?6",
      {submitter, ValidUtf8(request.directory() + "/"), ValidUtf8(NameOf(request)),
       result.verdict() != v1::Check::VERDICT_UNSPECIFIED
           ? v1::Check::Verdict_Name(result.verdict())
           : "",
       result.check(), kSecondsBetweenUses});
}

absl::StatusOr<v1::Coverage> ReadCoverage(Database& database, std::string_view submitter,
                                          const v1::GetCoverageRequest& request) {
  const std::string folder = ValidUtf8(request.directory() == "/" ? "" : request.directory());
  v1::Coverage coverage;
  std::set<std::string> outputs;
  const auto count = [&](const SqlRow& row) {
    const auto list = [&](auto& compiles) {
      if (compiles.size() == kMostListed) return;
      v1::Coverage::Compile& compile = *compiles.Add();
      compile.set_output(row.Bytes(1));
      compile.set_check(row.Integer(2));
    };
    outputs.emplace(row.Bytes(1));
    coverage.set_compiles(coverage.compiles() + 1);
    if (row.Bytes(0) == "DETERMINISTIC") {
      coverage.set_deterministic(coverage.deterministic() + 1);
    } else if (row.Bytes(0) == "NONDETERMINISTIC") {
      coverage.set_nondeterministic(coverage.nondeterministic() + 1);
      list(*coverage.mutable_failures());
    } else if (row.Bytes(0) == "INCOMPLETE") {
      coverage.set_incomplete(coverage.incomplete() + 1);
      list(*coverage.mutable_incomplete_compiles());
    }
  };
  // Selects the compiles that ran in the folder or wrote into it. "0" follows "/" in ASCII, so the
  // range from "dir/" to "dir0" holds exactly the paths below "dir".
  RETURN_IF_ERROR(
      database.Query("SELECT verdict, output, check_id FROM compiles WHERE submitter = ?1 AND "
                     "((directory >= ?2 AND directory < ?3) OR (output >= ?2 AND output < ?3 AND "
                     "output IN (SELECT path FROM compile_products WHERE submitter = ?1)))",
                     {submitter, folder + "/", folder + "0"}, count));
  for (const v1::File& object : request.objects()) {
    ASSIGN_OR_RETURN(const bool known, IsOnRecord(database, submitter, object, outputs));
    if (known) continue;
    coverage.set_unseen(coverage.unseen() + 1);
    if (coverage.unseen_objects_size() < kMostListed)
      coverage.add_unseen_objects(ValidUtf8(object.path()));
  }
  return coverage;
}

}  // namespace lockstep::server
