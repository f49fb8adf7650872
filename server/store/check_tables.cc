#include "server/store/check_tables.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/store/compression.h"

namespace lockstep::server {
namespace {

SqlValue TextOrNull(std::string_view text) { return text.empty() ? SqlValue() : SqlValue(text); }

absl::Status WriteRuns(Database& database, int64_t check_id, bool experiment,
                       const google::protobuf::RepeatedPtrField<v1::Run>& runs) {
  int64_t position = 0;
  for (const v1::Run& run : runs) {
    ASSIGN_OR_RETURN(
        const int64_t run_id,
        database.Integer(
            "INSERT INTO runs (check_id, experiment, position, exit_code, seconds, "
            "cpu_seconds, trace, purpose) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            {check_id, experiment, position++, run.exit_code(), run.seconds(), run.cpu_seconds(),
             TextOrNull(run.trace()), run.purpose()}));
    // Values and seeds are text, since SQLite has no unsigned 64-bit integer.
    for (const auto& [dimension, value] : run.conditions()) {
      RETURN_IF_ERROR(database.Execute("INSERT INTO conditions VALUES (?, ?, ?)",
                                       {run_id, dimension, absl::StrCat(value)}));
    }
    int64_t index = 0;
    for (const v1::Output& output : run.outputs()) {
      RETURN_IF_ERROR(
          database.Execute("INSERT INTO outputs VALUES (?, ?, ?, ?, ?, ?)",
                           {run_id, index++, output.path(), output.digest(),
                            static_cast<int64_t>(output.size()), TextOrNull(output.blob())}));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteFindings(Database& database, const v1::Check& check) {
  int64_t position = 0;
  for (const v1::Finding& finding : check.findings()) {
    RETURN_IF_ERROR(database.Execute(
        "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {check.id(), position++, v1::Finding::Kind_Name(finding.kind()), finding.unit(),
         finding.tool(), finding.stage(), v1::Finding::Cause_Name(finding.cause()),
         finding.confirmed(), finding.site(), finding.remedy(), finding.remedy_runs()}));
  }
  return absl::OkStatus();
}

absl::Status WriteGaps(Database& database, const v1::Check& check) {
  RETURN_IF_ERROR(database.Execute("DELETE FROM gaps WHERE check_id = ?", {check.id()}));
  int64_t position = 0;
  for (const v1::Gap& gap : check.gaps()) {
    RETURN_IF_ERROR(
        database.Execute("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)",
                         {check.id(), position++, v1::Gap::Kind_Name(gap.kind()), gap.what(),
                          gap.hides_output(), gap.allowed(), gap.remedy()}));
  }
  return absl::OkStatus();
}

// Names the most selective index. SQLite has no statistics here, and may otherwise choose a poor
// one.
std::string_view IndexFor(const CheckFilter& filter) {
  if (!filter.commit.empty() || !filter.commit_prefix.empty())
    return " INDEXED BY checks_by_commit";
  return filter.pull_request != 0 ? " INDEXED BY checks_by_pull_request" : "";
}

absl::Status Unreadable(const Database& database, int64_t id) {
  return database.Damaged(absl::StrCat("check ", id, " cannot be read"));
}

}  // namespace

absl::StatusOr<int64_t> NewCheckId(Database& database) {
  return database.Integer("INSERT INTO checks DEFAULT VALUES RETURNING id");
}

absl::Status WriteCheck(Database& database, const v1::Check& check, bool finished) {
  if (check.ByteSizeLong() > kLargestMessage) {
    return absl::ResourceExhaustedError("the result is over 2 GiB: compare fewer outputs or runs");
  }
  // The large fields go into a column of their own, so that a listing need not read them.
  v1::Check header = check;
  v1::Check body;
  body.mutable_runs()->Swap(header.mutable_runs());
  body.mutable_experiments()->Swap(header.mutable_experiments());
  body.mutable_findings()->Swap(header.mutable_findings());
  body.mutable_targets()->Swap(header.mutable_targets());
  body.mutable_forks()->Swap(header.mutable_forks());

  const std::vector<std::string> command(check.command().begin(), check.command().end());
  const v1::Origin& origin = check.request().origin();
  const bool decided = check.verdict() != v1::Check::VERDICT_UNSPECIFIED;
  RETURN_IF_ERROR(database.Execute(
      "UPDATE checks SET finished = ?, verdict = ?, summary = ?, command = ?, directory = ?, "
      "suite = ?, seed = ?, started_at = ?, seconds = ?, units_compared = ?, stages_compared = ?, "
      "outputs_compared = ?, repository = ?, commit_hash = ?, branch = ?, pull_request = ?, "
      "submitter = ?, header = ?, body = ? WHERE id = ?",
      {finished,
       decided ? SqlValue(v1::Check::Verdict_Name(check.verdict())) : SqlValue(),
       check.summary(),
       ShellQuote(command),
       check.directory(),
       TextOrNull(check.suite()),
       absl::StrCat(check.seed()),
       check.started_at(),
       check.seconds(),
       check.units_compared(),
       check.stages_compared(),
       check.outputs_compared(),
       TextOrNull(origin.repository()),
       TextOrNull(origin.commit()),
       TextOrNull(origin.branch()),
       origin.pull_request() != 0 ? SqlValue(static_cast<int64_t>(origin.pull_request()))
                                  : SqlValue(),
       TextOrNull(check.submitter()),
       SqlBytes{header.SerializeAsString()},
       SqlBytes{Compress(body.SerializeAsString())},
       check.id()}));
  if (finished) {
    RETURN_IF_ERROR(
        database.Execute("UPDATE submissions SET request = NULL WHERE check_id = ?", {check.id()}));
  }
  RETURN_IF_ERROR(database.Execute("DELETE FROM runs WHERE check_id = ?", {check.id()}));
  RETURN_IF_ERROR(database.Execute("DELETE FROM findings WHERE check_id = ?", {check.id()}));
  RETURN_IF_ERROR(WriteRuns(database, check.id(), /*experiment=*/false, check.runs()));
  RETURN_IF_ERROR(WriteRuns(database, check.id(), /*experiment=*/true, check.experiments()));
  RETURN_IF_ERROR(WriteGaps(database, check));
  return WriteFindings(database, check);
}

absl::StatusOr<StoredCheck> ReadCheck(Database& database, int64_t id) {
  StoredCheck stored;
  absl::Status status = absl::NotFoundError(absl::StrCat("there is no check ", id));
  RETURN_IF_ERROR(database.Query(
      "SELECT finished, header, body, id IN (SELECT check_id FROM submissions) FROM checks WHERE "
      "id = ?",
      {id}, [&](const SqlRow& row) {
        stored.queued = row.Integer(0) == 0 && row.Integer(3) != 0;
        stored.finished = row.Integer(0) != 0;
        const std::optional<std::string> body = Decompress(row.Bytes(2), kLargestMessage);
        const bool whole = body && stored.check.ParseFromString(row.Bytes(1)) &&
                           stored.check.MergeFromString(*body);
        status = whole ? absl::OkStatus() : Unreadable(database, id);
      }));
  RETURN_IF_ERROR(status);
  return stored;
}

absl::StatusOr<std::vector<StoredCheck>> ReadHeaders(Database& database, const CheckFilter& filter,
                                                     int64_t first, int64_t limit) {
  std::string sql =
      absl::StrCat("SELECT id, finished, header FROM checks", IndexFor(filter), " WHERE 1");
  std::vector<SqlValue> values;
  const auto require = [&](std::string_view condition, const SqlValue& value, bool wanted) {
    if (!wanted) return;
    absl::StrAppend(&sql, " AND ", condition);
    values.push_back(value);
  };
  for (const auto& [condition, text] : {std::pair("repository = ?", &filter.repository),
                                        {"commit_hash = ?", &filter.commit},
                                        {"suite = ?", &filter.suite},
                                        {"branch = ?", &filter.branch},
                                        {"commit_hash >= ?", &filter.commit_prefix},
                                        {"commit_hash < ? || '~'", &filter.commit_prefix},
                                        {"finished AND verdict = ?", &filter.verdict},
                                        {"started_at >= ?", &filter.since},
                                        {"started_at < ?", &filter.until}})
    require(condition, *text, !text->empty());
  require("pull_request = ?", filter.pull_request, filter.pull_request != 0);
  const bool by_id = filter == CheckFilter();
  require(
      by_id ? "id <= ?" : "(started_at, id) <= (SELECT started_at, id FROM checks WHERE id = ?)",
      first, first != 0);
  absl::StrAppend(&sql, " ORDER BY ", by_id ? "" : "started_at DESC, ", "id DESC LIMIT ?");
  values.emplace_back(limit);

  std::vector<StoredCheck> checks;
  absl::Status status;
  RETURN_IF_ERROR(database.Query(sql, values, [&](const SqlRow& row) {
    StoredCheck& stored = checks.emplace_back();
    stored.finished = row.Integer(1) != 0;
    if (!stored.check.ParseFromString(row.Bytes(2))) {
      status.Update(Unreadable(database, row.Integer(0)));
    }
  }));
  RETURN_IF_ERROR(status);
  return checks;
}

}  // namespace lockstep::server
