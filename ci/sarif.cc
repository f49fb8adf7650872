#include "ci/sarif.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "ci/location.h"
#include "ci/severity.h"
#include "client/report/gap_report.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"
#include "client/version.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep::ci {
namespace {

using v1::Finding;

constexpr int kMostFindings = 5000;

constexpr std::string_view kDocument = R"({
  "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
  "version": "2.1.0",
  "runs": [{
    "tool": {"driver": {"name": "Lockstep", "version": "%s", "rules": [%s]}},
    "invocations": [{
      "executionSuccessful": %v,
      "exitCode": %d,
      "toolExecutionNotifications": [%s]
    }],
    "results": [%s]
  }]
}
)";

constexpr std::string_view kRule = R"({
      "id": %1$s,
      "shortDescription": {"text": %2$s},
      "fullDescription": {"text": %2$s},
      "help": {"text": "`lockstep diff ID` shows the evidence, and `--seed` repeats the runs."}
    })";

constexpr std::string_view kResult = R"({
      "ruleId": %1$s,
      "level": "%2$s",
      "message": {"text": %3$s},
      "locations": [{"physicalLocation": {
        "artifactLocation": {"uri": "%4$s"},
        "region": {"startLine": %5$d, "startColumn": 1, "endLine": %5$d, "endColumn": 1}
      }}],
      "partialFingerprints": {"primaryLocationLineHash": "%6$016x:1"}
    })";

// Printable leaves no control character but these two.
std::string Json(std::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(Printable(text),
                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\t", "\\t"}}),
      "\"");
}

std::string RuleId(Finding::Kind kind) {
  return Json(Finding::Kind_Name(Finding::Kind_IsValid(kind) ? kind : Finding::KIND_UNSPECIFIED));
}

std::string UriOf(const std::string& path) {
  return (path.starts_with('/') ? "file://" : "") + PercentEncoded(path, "/");
}

std::string Result(const v1::Check& check, const Finding& finding, bool fails) {
  const Location location = Locate(check, finding.site().empty() ? finding.unit() : finding.site());
  const std::string uri = UriOf(location.path);
  // Leaves out the line, so that a finding stays the same one when code moves.
  const std::string identity =
      absl::StrCat(finding.kind(), "\n", finding.cause(), "\n", finding.stage(), "\n", uri);
  // In a SARIF message, square brackets make links.
  const std::string message = absl::StrReplaceAll(
      absl::StrCat(client::Headline(finding), "\n", client::FindingRows(finding)),
      {{"[", "\\["}, {"]", "\\]"}});
  return absl::StrFormat(kResult, RuleId(finding.kind()), fails ? "error" : "warning",
                         Json(message), uri, location.line,
                         XXH3_64bits(identity.data(), identity.size()));
}

std::string Notification(std::string_view level, std::string_view text) {
  return absl::StrFormat(R"({"level": "%s", "message": {"text": %s}})", level, Json(text));
}

}  // namespace

std::string SarifReport(const v1::Check& check) {
  const bool warnings_fail = WarningsFail(check);
  std::set<Finding::Kind> kinds = {Finding::OUTPUT_DIFFERS};  // GitHub wants at least one rule.
  std::vector<std::string> results;
  for (int i = 0; i < std::min(check.findings_size(), kMostFindings); ++i) {
    const Finding& finding = check.findings(i);
    kinds.insert(finding.kind());
    results.push_back(Result(check, finding, warnings_fail || !IsWarning(finding.kind())));
  }
  std::vector<std::string> rules;
  rules.reserve(kinds.size());
  for (const Finding::Kind kind : kinds) {
    rules.push_back(absl::StrFormat(kRule, RuleId(kind), Json(client::KindInWords(kind))));
  }
  const int exit_code = client::ExitCode(check.verdict());
  std::vector<std::string> notifications = {
      Notification(exit_code <= 1 ? "note" : "error",
                   absl::StrCat(client::VerdictName(check.verdict()), ": ", check.summary()))};
  for (const v1::Gap& gap : check.gaps())
    notifications.push_back(Notification(BlocksPass(gap) ? "error" : "note", client::GapText(gap)));
  for (const std::string& note : check.notes()) notifications.push_back(Notification("note", note));
  return absl::StrFormat(kDocument, client::kVersion, absl::StrJoin(rules, ", "), exit_code <= 1,
                         exit_code, absl::StrJoin(notifications, ", "),
                         absl::StrJoin(results, ", "));
}

}  // namespace lockstep::ci
