#include "client/report/stage_report.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

using Mark = UnitStages::Mark;

constexpr uint32_t kDeepestIndent = 20;
constexpr size_t kMostLetters = 16;
constexpr int kContext = 2;
constexpr int kShortestFold = 4;

// "   (not in runs 1, 3)", or nothing if there are no runs.
std::string Remark(std::string_view what, const std::vector<int>& runs) {
  if (runs.empty()) return "";
  return absl::StrCat("   (", what, runs.size() == 1 ? " run " : " runs ",
                      absl::StrJoin(runs, ", "), ")");
}

// Runs with the same letter have the same digest.
std::string Letters(const StageTable& table, const UnitStages& stages, int stage) {
  std::vector<uint64_t> seen = {stages.unit->stage_digests(stage)};
  std::string letters;
  for (size_t run = 0; run < std::min(table.runs.size(), kMostLetters); ++run) {
    const std::vector<uint64_t>& digests = stages.digests[table.trace_of[run]];
    const uint64_t digest = digests.empty() ? seen[0] : digests[stage];
    const size_t index = std::ranges::find(seen, digest) - seen.begin();
    if (index == seen.size() && digest != UnitStages::kAbsent) seen.push_back(digest);
    letters += digest == UnitStages::kAbsent ? '-' : static_cast<char>('A' + index);
  }
  return letters;
}

StyledLine FoldLine(const StageTable& table, const UnitStages& stages, StageRow row) {
  const std::span marks = std::span(stages.marks).subspan(row.first, row.count);
  const auto differing = std::ranges::count(marks, Mark::kDiffers);
  std::string words = std::ranges::count(marks, Mark::kUnchanged) == row.count
                          ? " that changed nothing"
                          : ", the same in all runs";
  if (differing != 0)
    words = differing == row.count ? " that still differ"
                                   : absl::StrCat(", of which ", differing, " still differ");
  return {{absl::StrCat(std::string(std::min(table.runs.size(), kMostLetters) + 3, ' '), "... ",
                        row.count, " stages", words),
           Tone::kFaint}};
}

}  // namespace

std::vector<StageRow> FoldStages(const StageTable& table, const UnitStages& stages) {
  const int count = static_cast<int>(stages.marks.size());
  std::vector<bool> is_kept(count);
  for (int i = 0; i < count; ++i) {
    const Mark mark = stages.marks[i];
    if (mark == Mark::kDiverges)
      std::fill(is_kept.begin() + std::max(i - kContext, 0),
                is_kept.begin() + std::min(i + kContext + 1, count), true);
    if (mark == Mark::kReconverges || stages.unit->stage_depths(i) == 0 ||
        (mark == Mark::kChanges && !table.diverges))
      is_kept[i] = true;
  }
  std::vector<StageRow> rows;
  for (int i = 0; i < count;) {
    const int stretch =
        static_cast<int>(std::find(is_kept.begin() + i, is_kept.end(), true) - is_kept.begin()) - i;
    rows.push_back({i, stretch >= kShortestFold ? stretch : 1});
    i += rows.back().count;
  }
  return rows;
}

StyledLine TableHeading(const StageTable& table) {
  return {{absl::StrCat("Stages of run ", table.shown_run,
                        table.target.empty() ? "" : " for " + OneLine(table.target)),
           Tone::kStrong},
          {absl::StrCat(", with a letter for each of runs ", table.runs[0], " to ",
                        table.runs[std::min(table.runs.size(), kMostLetters) - 1],
                        Remark("further units in", table.runs_with_more_units))}};
}

StyledLine UnitHeading(const UnitStages& stages) {
  const v1::Unit& unit = *stages.unit;
  return {{"Unit " + OneLine(unit.name()), stages.diverges ? Tone::kBad : Tone::kStrong},
          {absl::StrCat(unit.tool().empty() ? "" : " (" + OneLine(unit.tool()) + ")", ", ",
                        Counted(stages.marks.size(), "stage"), stages.diverges ? ", differs" : "",
                        Remark("not in", stages.runs_without_unit),
                        Remark("further stages in", stages.runs_with_more_stages))}};
}

StyledLine StageLine(const StageTable& table, const UnitStages& stages, StageRow row) {
  if (row.count > 1) return FoldLine(table, stages, row);
  struct Look {
    const char* sign;
    Tone tone;
    const char* remark;
  };
  // Indexed by UnitStages::Mark.
  constexpr Look kLooks[] = {{"  ", Tone::kPlain, ""},
                             {"  ", Tone::kPlain, ""},
                             {"! ", Tone::kBad, "   <- the runs diverge here"},
                             {"~ ", Tone::kWarning, "   <- the runs diverge, but converge again"},
                             {"| ", Tone::kPlain, ""}};
  const Look& look = kLooks[static_cast<size_t>(stages.marks[row.first])];
  const v1::Unit& unit = *stages.unit;
  const std::string& subject = unit.strings(static_cast<int>(unit.stage_subjects(row.first)));
  return {{look.sign + Letters(table, stages, row.first), look.tone},
          {absl::StrFormat(" %08x ", unit.stage_digests(row.first) >> 32), Tone::kFaint},
          {absl::StrCat(
               std::string(size_t{2} * std::min(unit.stage_depths(row.first), kDeepestIndent), ' '),
               OneLine(unit.strings(static_cast<int>(unit.stage_names(row.first)))),
               subject.empty() ? "" : " on ", OneLine(subject), look.remark),
           look.tone}};
}

void WriteStageReport(std::span<const StageTable> tables, bool folds, bool color,
                      std::ostream& out) {
  if (tables.empty()) out << "\nNo stage digests were stored.\n";
  for (const StageTable& table : tables) {
    out << "\n" << Rendered(TableHeading(table), color);
    for (const UnitStages& stages : table.units) {
      out << "\n" << Rendered(UnitHeading(stages), color);
      if (folds) {
        for (const StageRow row : FoldStages(table, stages))
          out << Rendered(StageLine(table, stages, row), color);
      } else {
        for (int i = 0; i < std::ssize(stages.marks); ++i)
          out << Rendered(StageLine(table, stages, {i}), color);
      }
    }
  }
}

}  // namespace lockstep::client
