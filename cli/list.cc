#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "client/report/check_list.h"
#include "client/report/json_report.h"
#include "client/report/styled_text.h"
#include "client/report/text_report.h"

namespace lockstep::cli {
namespace {

// Reads a flag that takes a time, a date or an age such as 7d. Returns "" if it was not given.
absl::StatusOr<std::string> TimeOf(const Arguments& arguments, std::string_view flag) {
  const std::string text = arguments.Value(flag);
  if (text.empty()) return "";
  if (const auto age = ParseDuration(text))
    return TimeText(std::max(absl::Now() - *age, absl::UnixEpoch()));
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ||
      absl::ParseTime("%Y-%m-%d", text, &time, nullptr))
    return TimeText(time);
  return absl::InvalidArgumentError(absl::StrCat(
      "--", flag,
      " takes an age, a date or a time, such as 7d, 2026-01-31 or 2026-01-31T12:00:00Z, not '",
      text, "'"));
}

absl::StatusOr<v1::ListChecksRequest> FilterOf(const Arguments& arguments) {
  v1::ListChecksRequest filter;
  filter.set_repository(ValidUtf8(arguments.Value("repository")));
  filter.set_commit_prefix(ValidUtf8(absl::AsciiStrToLower(arguments.Value("commit"))));
  filter.set_branch(ValidUtf8(arguments.Value("branch")));
  filter.set_suite(ValidUtf8(arguments.Value("suite")));
  uint64_t number = 0;
  if (arguments.flags.contains("pull-request") &&
      (!absl::SimpleAtoi(arguments.Value("pull-request"), &number) || number == 0))
    return absl::InvalidArgumentError("--pull-request takes a whole number from 1 on");
  filter.set_pull_request(number);
  v1::Check::Verdict verdict = v1::Check::VERDICT_UNSPECIFIED;
  if (arguments.flags.contains("verdict") &&
      !v1::Check::Verdict_Parse(absl::AsciiStrToUpper(arguments.Value("verdict")), &verdict)) {
    return absl::InvalidArgumentError(
        "--verdict takes DETERMINISTIC, NONDETERMINISTIC, TARGETS_DIFFER, COMPILE_FAILED, "
        "INCOMPLETE, NOTHING_COMPARED or ERROR");
  }
  filter.set_verdict(verdict);
  ASSIGN_OR_RETURN(*filter.mutable_since(), TimeOf(arguments, "since"));
  ASSIGN_OR_RETURN(*filter.mutable_until(), TimeOf(arguments, "until"));
  return filter;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const v1::ListChecksRequest filter, FilterOf(arguments));
  const std::string json_path = arguments.Value(kJsonFlag.name);
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(destinations.Add(json_path));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  std::vector<v1::Check> headers;
  std::string json;
  RETURN_IF_ERROR(
      connection.client->ListChecks(filter, [&](const v1::Check& header) -> absl::Status {
        headers.push_back(header);
        if (json_path.empty()) return absl::OkStatus();
        // A listed check comes without its findings. In JSON that would read as a check that found
        // nothing, so the whole check is fetched.
        ASSIGN_OR_RETURN(const v1::Check check, connection.client->GetCheck(header.id()));
        ASSIGN_OR_RETURN(const std::string entry, client::JsonReport(check));
        absl::StrAppend(&json, json.empty() ? "" : ", ", absl::StripTrailingAsciiWhitespace(entry));
        return absl::OkStatus();
      }));
  if (!json_path.empty()) {
    RETURN_IF_ERROR(destinations.Write(json_path, absl::StrCat("{\"checks\": [", json, "]}\n")));
  }
  if (!destinations.takes_standard_output()) {
    std::string rows;
    for (const client::ListEntry& entry : client::GroupByBuild(headers)) {
      if (entry.is_build()) rows += client::BuildRow(entry);
      for (const v1::Check& check : entry.checks) rows += client::ListRow(check);
    }
    const char* none =
        filter.ByteSizeLong() == 0 ? "There are no checks yet.\n" : "No check matches.\n";
    context.out << (rows.empty() ? none
                                 : client::Painted(client::ListHeading() + rows, context.color));
  }
  return 0;
}

}  // namespace

Command ListCommand() {
  return {
      .name = "list",
      .summary = "List stored checks, newest first",
      .is_paged = true,
      .flags = {{"repository", "NAME",
                 "Only checks of this repository, such as github.com/owner/name"},
                {"commit", "HASH", "Only checks of this commit, by the start of its hash"},
                {"branch", "NAME", "Only checks of this branch"},
                {"pull-request", "N", "Only checks of this pull request"},
                {"suite", "NAME", "Only checks of this suite"},
                {"verdict", "VERDICT", "Only checks with this verdict"},
                {"since", "WHEN",
                 "Only checks since this date or time, or this long ago, such as 7d"},
                {"until", "WHEN", "Only checks before this date, time or age"},
                kJsonFlag,
                kDatabaseFlag,
                kServerFlag},
      .examples =
          "  lockstep list --verdict nondeterministic --branch main --since 7d\n  lockstep list "
          "--json checks.json\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
