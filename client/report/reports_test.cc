// Whole reports are held by the golden files in cli/testdata.

#include <algorithm>
#include <random>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/report/check_list.h"
#include "client/report/diff_layout.h"
#include "client/report/diff_nature.h"
#include "client/report/excerpt.h"
#include "client/report/progress_display.h"
#include "client/report/stage_report.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::client {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string Noise(std::mt19937& random) {
  constexpr std::string_view kPieces[] = {
      "\n", "\n", "@@", "-", "+", " ", "é", "\x1b[2J", "\r", "\xff", "\t", "word", "DETERMINISTIC"};
  std::string text;
  for (size_t i = random() % 200; i > 0; --i) text += kPieces[random() % std::size(kPieces)];
  return text;
}

TEST(ReportsTest, NoTextFromACompilerCanControlTheTerminalOrStartALine) {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    v1::Check check;
    check.set_verdict(v1::Check::NONDETERMINISTIC);
    v1::Finding& finding = *check.add_findings();
    for (std::string* text :
         {check.mutable_summary(), check.add_notes(), check.add_command(), check.add_varied(),
          check.mutable_suite(), check.mutable_directory(), finding.mutable_unit(),
          finding.mutable_stage(), finding.mutable_tool(), finding.mutable_site(),
          finding.mutable_evidence(), finding.mutable_message(), finding.mutable_diff(),
          finding.mutable_remedy(), finding.add_outputs(), finding.add_failed_remedies()}) {
      *text = Noise(random);
    }
    const std::string report = TextReport(check, Occasion::kFromHistory);
    EXPECT_EQ(Printable(report), report);
    const std::vector<std::string> lines = absl::StrSplit(report, '\n', absl::SkipEmpty());
    EXPECT_EQ(std::ranges::count_if(lines, [](const auto& line) { return line[0] != ' '; }), 1);
    EXPECT_EQ(std::ranges::count(ListRow(check), '\n'), 1);
    EXPECT_LT(std::ranges::count(DiffExcerpt(finding.diff()), '\n'), 12);
  }
}

TEST(ReportsTest, UnitsOfOneNameAreCounted) {
  v1::Check check;
  v1::Finding& finding = *check.add_findings();
  for (const char* unit : {"kernel", "other", "kernel"}) finding.add_units(unit);
  EXPECT_THAT(TextReport(check, Occasion::kFromHistory), HasSubstr(" kernel (2 of them), other\n"));
}

TEST(ReportsTest, OneLineCutsBetweenCharacters) {
  EXPECT_EQ(OneLine("ééééé", 5), "ééééé");
  EXPECT_EQ(OneLine("éééééé", 5), "éé...");
  EXPECT_EQ(OneLine("a\nb"), "a\\nb");
}

TEST(ReportsTest, EveryKindAndCauseHasWords) {
  for (int kind = 1; kind <= v1::Finding::Kind_MAX; ++kind) {
    EXPECT_THAT(KindInWords(static_cast<v1::Finding::Kind>(kind)), Not(HasSubstr("this version")));
  }
  for (int cause = 0; cause <= v1::Finding::Cause_MAX; ++cause) {
    EXPECT_THAT(CauseInWords(static_cast<v1::Finding::Cause>(cause)),
                Not(HasSubstr("this version")));
  }
}

TEST(ReportsTest, ManyFindingsAreCounted) {
  v1::Check check;
  check.set_id(7);
  for (int i = 0; i < 23; ++i) check.add_findings();
  const std::string report = TextReport(check, Occasion::kJustRan);
  EXPECT_THAT(report, HasSubstr("Finding 20 of 23"));
  EXPECT_THAT(report, HasSubstr("\n3 more findings: lockstep show 7 --json -\n"));
}

TEST(ReportsTest, AMalformedTraceIsAnError) {
  v1::Check check;
  check.add_runs()->set_trace("id");
  v1::Trace trace;
  trace.add_units()->add_stage_digests(1);
  EXPECT_TRUE(absl::IsDataLoss(ReadStageTables(check, [&](std::string_view) {
                                 return trace.SerializeAsString();
                               }).status()));
}

TEST(ReportsTest, AnyDiffIsLaidOutSafelyAndColoursAddNoText) {
  std::mt19937 random(2);
  for (int i = 0; i < 300; ++i) {
    const std::string diff = Noise(random);
    for (const StyledLine& line : LayOutDiff(diff, {.side_by_side = i % 2 == 0, .columns = 40})) {
      const std::string text = PlainText(line);
      EXPECT_EQ(OneLine(text), text);
      if (absl::StrContains(text, " | ")) {
        EXPECT_LE(Width(text), 40);
      }
    }
    std::string plain;
    for (const StyledLine& line : Highlighted(Printable(diff) + "\n"))
      plain += Rendered(line, /*color=*/false);
    EXPECT_EQ(plain, Printable(diff) + "\n");
  }
}

TEST(ReportsTest, SaysWhenOnlyOrderOrNamesDiffer) {
  EXPECT_EQ(OnlyDifference("a\nb\n", "b\na\n"), "the order of lines");
  EXPECT_EQ(OnlyDifference("%a = f\nret %a", "%tmp = f\nret %tmp"), "names");
  EXPECT_EQ(OnlyDifference("int t_1f3a9c;", "int t_7700be;"), "names");
  EXPECT_EQ(OnlyDifference("%a = f\n%b = g\nsub %a, %b", "%a = f\n%b = g\nsub %b, %a"), "");
  for (const auto& [first, second] : {std::pair("add", "sub"),
                                      {"i32", "i64"},
                                      {"ret 40", "ret 77"},
                                      {"@sin", "@cos"},
                                      {"float32_t x", "float64_t x"},
                                      {"mov %eax", "mov %ebx"}})
    EXPECT_EQ(OnlyDifference(first, second), "") << first;
  EXPECT_EQ(OnlyDifference("--- a\n+++ b\n@@ -1 +1 @@\n-ret %a\n+ret %b\n"), "");
}

TEST(ReportsTest, FoldsHoldEveryStageOnceAndHideNoDivergence) {
  std::mt19937 random(3);
  for (int round = 0; round < 100; ++round) {
    v1::Unit unit;
    UnitStages stages{.unit = &unit};
    for (size_t i = random() % 200; i > 0; --i) {
      unit.add_stage_depths(1);
      stages.marks.push_back(random() % 30 == 0 ? UnitStages::Mark::kDiverges
                                                : UnitStages::Mark::kUnchanged);
    }
    int next = 0;
    for (const auto [first, count] : FoldStages({}, stages)) {
      EXPECT_EQ(std::exchange(next, first + count), first);
      EXPECT_TRUE(count == 1 || std::ranges::count(std::span(stages.marks).subspan(first, count),
                                                   UnitStages::Mark::kDiverges) == 0);
    }
    EXPECT_EQ(next, std::ssize(stages.marks));
  }
}

std::string ShowProgress(int columns, std::initializer_list<int> seconds) {
  std::ostringstream out;
  {
    ProgressDisplay display(out, columns);
    v1::Progress progress;
    progress.set_text("make -j4 everything");
    progress.set_total(4);
    for (const int second : seconds) {
      progress.set_done(progress.done() + 1);
      display.Show(progress, absl::Seconds(second));
    }
  }
  return out.str();
}

TEST(ProgressDisplayTest, RedrawsOneLineOnATerminal) {
  EXPECT_EQ(ShowProgress(22, {0, 1}),
            "\r\x1b[Krunning [1/4] make...\r\x1b[Krunning [2/4] make...\r\x1b[K");
}

TEST(ProgressDisplayTest, ShowsAVerdictOnceIfTheReportIsSlowToFollow) {
  std::ostringstream out;
  ProgressDisplay display(out, 0);
  v1::Progress progress;
  progress.mutable_decided()->set_verdict(v1::Check::NONDETERMINISTIC);
  progress.mutable_decided()->add_findings()->set_unit("a.c");
  display.Show(progress, absl::Seconds(1));
  EXPECT_EQ(out.str(), "");
  display.Show({}, absl::Seconds(2));
  const std::string shown = out.str();
  EXPECT_TRUE(shown.starts_with("lockstep: NONDETERMINISTIC\n  unit ")) << shown;
  display.Show({}, absl::Seconds(3));
  EXPECT_EQ(out.str(), shown);
}

TEST(ProgressDisplayTest, KeepsTheCommandsOutputText) {
  std::ostringstream out;
  v1::Progress progress;
  progress.set_output("a\x1b[2Jb\n");
  ProgressDisplay(out, 0).Show(progress, absl::Seconds(1));
  EXPECT_EQ(out.str().find('\x1b'), std::string::npos);
  EXPECT_TRUE(out.str().ends_with("b\n"));
}

TEST(ProgressDisplayTest, IsSparseInALog) {
  EXPECT_EQ(ShowProgress(0, {0, 1, 2, 6}), "");
  EXPECT_EQ(ShowProgress(0, {1, 8, 9, 10}), "lockstep: 8 s: running [2/4] make -j4 everything\n");
}

}  // namespace
}  // namespace lockstep::client
