#include "client/report/text_report.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/report/excerpt.h"
#include "client/report/fix_report.h"
#include "client/report/gap_report.h"
#include "client/report/missing_input.h"
#include "client/report/site_report.h"
#include "client/report/target_report.h"
#include "client/report/wording.h"
#include "findings/identity.h"

namespace lockstep::client {
namespace {

using v1::Check;
using v1::Finding;

constexpr int kMostFindings = 20;
constexpr int kMostFailedTests = 20;
constexpr size_t kMostNames = 3;
constexpr size_t kMostTools = 8;

// "a, b, c and 2 more".
std::string Some(std::span<const std::string> names) {
  const size_t shown = std::min(names.size(), kMostNames);
  std::string text = absl::StrJoin(names.first(shown), ", ");
  if (shown < names.size()) absl::StrAppend(&text, " and ", names.size() - shown, " more");
  return text;
}

std::string UnitText(const Finding& finding) {
  if (finding.units_size() <= 1) return finding.unit();
  std::vector<std::string> names;
  std::map<std::string, int> counts;
  for (const std::string& unit : finding.units()) {
    if (++counts[unit] == 1) names.push_back(unit);
  }
  for (std::string& name : names) {
    if (const int count = counts[name]; count > 1) absl::StrAppend(&name, " (", count, " of them)");
  }
  return Some(names);
}

// Shows the variant of the first unit, which is the unit that the diff is from. A collision of
// cache keys needs both variants to make sense.
std::string VariantText(const Finding& finding) {
  const int shown = finding.kind() == Finding::KEY_COLLISION ? 2 : 1;
  return absl::StrJoin(finding.variants().begin(),
                       finding.variants().begin() + std::min(shown, finding.variants_size()), "\n");
}

std::string StageText(const Finding& finding) {
  std::string text = finding.stage().empty() ? "not known" : finding.stage();
  if (!finding.tool().empty() && finding.tool() != finding.stage()) {
    absl::StrAppend(&text, " in ", finding.tool());
  }
  if (!finding.stage_detail().empty()) absl::StrAppend(&text, "; ", finding.stage_detail());
  return text;
}

std::string CauseText(const Finding& finding) {
  std::string text = CausesInWords(finding);
  if (finding.pending() && !finding.confirmed()) {
    text = "not examined yet";
  } else if (finding.cause() != Finding::UNKNOWN) {
    text += finding.confirmed() ? ", confirmed" : ", not confirmed";
  } else if (finding.evidence().empty() && finding.kind() != Finding::OUTPUT_DIFFERS) {
    return "";  // A compile that always fails has no dimension to blame.
  }
  if (!finding.evidence().empty()) absl::StrAppend(&text, ": ", finding.evidence());
  return text;
}

std::string MachineCodeText(const Finding& finding) {
  switch (finding.machine_code()) {
    case Finding::ONLY_DEBUG_INFO:
      return "the machine code is the same, and only debug information differs";
    case Finding::SAME_INSTRUCTIONS:
      return "the machine code has the same instructions";
    case Finding::OTHER_INSTRUCTIONS:
      return "the machine code differs";
    default:
      return "";
  }
}

std::string OutputsText(const Finding& finding) {
  if (finding.outputs_size() == 1 && finding.outputs(0) == finding.unit()) return "";
  std::vector<std::string> names(finding.outputs().begin(), finding.outputs().end());
  std::ranges::replace(names, "-", "standard output");
  // For a unit that was compiled inside a Python process, leave out the unit's own generated code,
  // whose names contain "@". That the finding reaches it is obvious.
  if (!finding.variants().empty())
    std::erase_if(names, [](const std::string& name) { return absl::StrContains(name, '@'); });
  return Some(names);
}

std::string RemedyText(const Finding& finding) {
  if (finding.remedy().empty()) return "";
  if (finding.remedy_runs() == 0) return absl::StrCat(finding.remedy(), " (not verified)");
  return absl::StrCat(finding.remedy(), ", verified in ", Counted(finding.remedy_runs(), "run"));
}

// Whether the diff is of IR or text, and so worth an excerpt. The diff of a binary is a listing
// that `differences` has already put in words. Only for text does `differences` give a line number.
bool HasReadableDiff(const Finding& finding) {
  return !finding.snapshots().empty() || finding.differences().empty() ||
         finding.differences(0).starts_with("line ") ||
         absl::StrContains(finding.differences(0), ", line ");
}

bool HasMoreToShow(const Finding& finding) {
  return !finding.diff().empty() || !finding.snapshots().empty();
}

std::string TestRows(const Check& check) {
  if (check.tests_run() + check.tests_unreached() + check.tests_skipped() == 0) return "";
  std::string text = absl::StrCat(check.tests_run(), " ran");
  if (check.request().shards() != 0)
    absl::StrAppend(&text, " in shard ", check.request().shard(), "/", check.request().shards());
  if (!check.failed_tests().empty())
    absl::StrAppend(&text, "; ", check.failed_tests_size(), " failed");
  if (check.tests_skipped() != 0) absl::StrAppend(&text, "; ", check.tests_skipped(), " skipped");
  if (check.tests_unreached() != 0)
    absl::StrAppend(&text, "; ", check.tests_unreached(), " not reached");
  std::string rows;
  AddRow(rows, "tests", text);
  for (int i = 0; i < std::min(check.failed_tests_size(), kMostFailedTests); ++i) {
    const v1::FailedTest& test = check.failed_tests(i);
    AddRow(rows, test.flaky() ? "flaky" : "failed", test.id());
    AddRow(rows, "", test.reason());
  }
  return rows;
}

std::string OriginText(const v1::Origin& origin) {
  std::vector<std::string> parts = {origin.repository(), origin.branch(), origin.commit()};
  if (origin.pull_request() != 0)
    parts.push_back(absl::StrCat("pull request ", origin.pull_request()));
  std::erase(parts, "");
  return absl::StrJoin(parts, ", ");
}

// Lists the worker's tools, which may not be the versions that the user expects.
std::string ToolsText(const Check& check) {
  std::vector<std::string> lines;
  for (const auto& [name, about] : check.toolchain())
    lines.push_back(about.starts_with('/') ? about : absl::StrCat(name, " ", about));
  std::ranges::sort(lines);
  if (lines.size() > kMostTools) {
    lines[kMostTools - 1] =
        absl::StrCat("and ", lines.size() - kMostTools + 1, " more: see --json");
    lines.resize(kMostTools);
  }
  return absl::StrJoin(lines, "\n");
}

std::string NextRows(const Check& check, const std::string& handle) {
  if (handle.empty() || check.findings().empty()) return "";
  std::vector<std::string> commands;
  const auto add = [&](std::string_view name, std::string_view more = "") {
    commands.push_back(absl::StrCat("lockstep ", name, " ", handle, more));
  };
  const Finding& first = check.findings(0);
  if (!check.imported() && std::ranges::any_of(check.findings(), &Finding::pending)) {
    add("explain");
  } else if (std::ranges::any_of(check.findings(), HasMoreToShow)) {
    add("diff");
  }
  if (!check.has_fix() && std::ranges::any_of(check.findings(), MayBeFixed)) add("fix");
  if (first.kind() == Finding::CRASHED) add("replay", " --exec gdb");
  const bool can_shrink = !first.pending() && first.kind() != Finding::TARGETS_DIFFER &&
                          !IsWarning(first.kind()) && first.remedy_runs() == 0;
  const std::string advice = AdviceOnMissingInput(first.message());
  if (!advice.empty()) {
    commands.push_back(advice + "; then check again");
  } else if (can_shrink && check.inputs().contains(first.unit())) {
    add("reduce");
  }
  std::string rows;
  AddRow(rows, "next", absl::StrJoin(commands, "\n"));
  return rows;
}

std::string CheckRows(const Check& check, Occasion occasion) {
  std::string rows;
  if (occasion == Occasion::kFromHistory) {
    const std::vector<std::string> command(check.command().begin(), check.command().end());
    AddRow(rows, "suite", check.suite());
    AddRow(rows, "command", ShellQuote(command));
    AddRow(rows, "folder", check.directory());
    AddRow(rows, "origin", OriginText(check.request().origin()));
    AddRow(rows, "from", check.submitter());
    if (const auto host = check.host().find("name"); host != check.host().end())
      AddRow(rows, "host", absl::StrCat(host->second, check.imported() ? " (imported)" : ""));
    AddRow(rows, "started",
           check.seconds() > 0
               ? absl::StrFormat("%s, took %.2f s", check.started_at(), check.seconds())
               : check.started_at());
  }
  if (!check.workers().empty()) {
    AddRow(rows, check.workers_size() > 1 ? "workers" : "worker",
           absl::StrJoin(check.workers(), ", "));
    AddRow(rows, "tools", ToolsText(check));
  }
  const bool compared = HasCompared(check);
  if (compared) {
    AddRow(rows, "compared",
           absl::StrCat(Counted(check.outputs_compared(), "output"), ", ",
                        Counted(check.units_compared(), "unit"), " and ",
                        Counted(check.stages_compared(), "stage"), " in ",
                        Counted(check.runs_size(), "run")));
    AddRow(rows, "varied",
           check.varied().empty() ? "nothing" : absl::StrJoin(check.varied(), ", "));
  }
  rows += TestRows(check);
  rows += GapRows(check);
  for (const std::string& note : check.notes()) AddRow(rows, "note", note);
  if (compared && !check.findings().empty()) {
    AddRow(rows, "seed", absl::StrCat("--seed ", check.seed(), " repeats these runs"));
  }
  return rows;
}

}  // namespace

std::string VerdictLine(const Check& check) {
  std::string line = VerdictName(check.verdict());
  if (!check.summary().empty()) absl::StrAppend(&line, "   ", OneLine(SummaryWithAdvice(check)));
  if (check.id() != 0) absl::StrAppend(&line, "   (check ", check.id(), ")");
  return line + "\n";
}

std::string FindingTitle(const Check& check, int index) {
  const Finding::Kind kind = check.findings(index).kind();
  std::string title = IsWarning(kind) ? "Warning" : "Finding";
  if (check.findings_size() > 1) {
    absl::StrAppend(&title, " ", index + 1, " of ", check.findings_size());
  }
  return absl::StrCat(title, ": ", KindInWords(kind), "\n");
}

std::string IdRow(const Finding& finding, std::span<const std::string> ids) {
  std::string row;
  if (!ids.empty())
    AddRow(row, "id", Some(ids) + (finding.pending() ? ", until it is explained" : ""));
  return row;
}

std::string FindingRows(const Finding& finding, std::span<const std::string> ids) {
  std::string rows;
  AddRow(rows, "unit", UnitText(finding));
  if (finding.source() != finding.unit()) AddRow(rows, "source", finding.source());
  AddRow(rows, finding.targets_size() > 1 ? "targets" : "target",
         absl::StrJoin(finding.targets(), ", "));
  AddRow(rows, "variant", VariantText(finding));
  AddRow(rows, "test", finding.tests().empty() ? "" : finding.tests(0));
  AddRow(rows, "stage", StageText(finding));
  AddRow(rows, "cause", CauseText(finding));
  rows += SiteRows(finding);
  AddRow(rows, "reaches", OutputsText(finding));
  AddRow(rows, "differs", absl::StrJoin(finding.differences(), "\n"));
  AddRow(rows, "binary", MachineCodeText(finding));
  AddRow(rows, "rejected", absl::StrJoin(finding.rejected_lines(), "\n"));
  AddRow(rows, "message", MessageExcerpt(finding.message()));
  AddRow(rows, "fix", RemedyText(finding));
  for (const std::string& remedy : finding.failed_remedies()) {
    AddRow(rows, "tried", absl::StrCat(remedy, ", which did not help"));
  }
  rows += IdRow(finding, ids);
  if (HasReadableDiff(finding)) AddRow(rows, "diff", DiffExcerpt(finding.diff()));
  return rows;
}

std::string TextReport(const Check& check, Occasion occasion, std::string handle) {
  if (handle.empty() && check.id() != 0) handle = absl::StrCat(check.id());
  std::string report = VerdictLine(check);
  // A single finding that decided the verdict needs no title of its own.
  const bool titled = check.findings_size() > 1 ||
                      (check.findings_size() == 1 && IsWarning(check.findings(0).kind()));
  const std::vector<findings::Ids> ids = findings::IdsOf(check);
  for (int i = 0; i < std::min(check.findings_size(), kMostFindings); ++i) {
    if (titled) absl::StrAppend(&report, "\n", FindingTitle(check, i));
    report += FindingRows(check.findings(i), ids[i]);
  }
  if (check.findings_size() > kMostFindings) {
    absl::StrAppend(&report, "\n", Counted(check.findings_size() - kMostFindings, "more finding"),
                    ": lockstep show ", handle, " --json -\n");
  }
  if (check.has_fix()) {
    absl::StrAppend(&report, "\n", FixReport(check.fix()));
    AddRow(report, "diff", absl::StripSuffix(PatchOf(check.fix()), "\n"));
  }
  const std::string targets = TargetReport(check);
  // The next command goes where the reader looks first: at the end after a check has just run, and
  // nearer the top of a stored report.
  const std::string next = NextRows(check, handle);
  const std::string rows = occasion == Occasion::kJustRan ? CheckRows(check, occasion) + next
                                                          : next + CheckRows(check, occasion);
  const bool apart = (!check.findings().empty() || !targets.empty()) && !rows.empty();
  return absl::StrCat(report, targets, apart ? "\n" : "", rows);
}

}  // namespace lockstep::client
