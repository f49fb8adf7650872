#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/report/check_list.h"
#include "client/report/diff_report.h"
#include "client/report/stage_report.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"
#include "client/viewer/page.h"

namespace lockstep::client {
namespace {

// As wide as a report's labels.
constexpr size_t kHangingIndent = 11;

constexpr std::string_view kHelp = R"(Moving
  j k      Down and up; so do the arrows. PgDn, Space and PgUp go by pages
  g G      To the first and the last row
  < >      Scroll sideways; so do the arrows
  Enter    Open the check, the unit's stages, or the diff
  Esc h    Back

Finding
  /        Search, ignoring case
  n N      To the next and the previous match
  Tab ] [  To the next and the previous divergence
  d        Open the diff
  s        In the diff: side by side, or unified
  f        In the stages: fold, or show all

Stages
  !        The runs diverge here, and stay different
  ~        The runs diverge here, but converge again
  |        The runs had already diverged
  ABA-     A letter for each run: the same letter is the same IR

  q        Quit)";

// The first `count` characters.
std::string_view Head(std::string_view text, size_t count) {
  size_t end = 0;
  for (size_t seen = 0; seen < count && end < text.size(); ++seen) {
    ++end;
    while (end < text.size() && (text[end] & 0xc0) == 0x80) ++end;
  }
  return text.substr(0, end);
}

// Breaks at spaces where it can. It counts in bytes and passes over the text once, since a constant
// in IR can make a line of megabytes.
std::vector<StyledLine> Wrapped(const std::vector<StyledLine>& lines, size_t columns) {
  std::vector<StyledLine> rows;
  columns = std::max(columns, 2 * kHangingIndent);
  for (const StyledLine& line : lines) {
    const std::string text = PlainText(line);
    size_t first = 0;
    do {
      const size_t indent = first == 0 ? 0 : kHangingIndent;
      const std::string_view head = Head(std::string_view(text).substr(first), columns - indent);
      const size_t space = head.rfind(' ');
      size_t end = first + head.size();
      if (end < text.size() && space != std::string_view::npos && space > head.size() / 2)
        end = first + space + 1;
      StyledLine& row = rows.emplace_back();
      row.push_back({.text = std::string(indent, ' '), .tone = Tone::kPlain});
      size_t start = 0;
      for (const Span& span : line) {
        const size_t from = std::max(start, first);
        start += span.text.size();
        const size_t to = std::min(start, end);
        if (from < to) row.push_back({.text = text.substr(from, to - from), .tone = span.tone});
      }
      first = end;
    } while (first < text.size());
  }
  return rows;
}

class TextPage : public Page {
 public:
  explicit TextPage(std::vector<StyledLine> lines = {}) : lines_(std::move(lines)) {}

  std::string title() const override { return "keys"; }
  std::string_view hints() const override { return "Esc back"; }
  size_t size() const override { return lines_.size(); }
  StyledLine Row(size_t row) const override { return lines_[row]; }

 protected:
  void set_lines(std::vector<StyledLine> lines) { lines_ = std::move(lines); }

 private:
  std::vector<StyledLine> lines_;
};

class DiffPage : public TextPage {
 public:
  // It opens at the first finding that lists `unit`, if any does.
  DiffPage(const ViewSource& source, v1::Check check, const std::string& unit)
      : source_(source), check_(std::move(check)), layout_{.columns = 0, .color = source.color} {
    const auto& findings = check_.findings();
    const auto own = std::ranges::find_if(findings, [&](const v1::Finding& finding) {
      return std::ranges::any_of(finding.units(), [&](const std::string& name) {
        return unit == name || unit.starts_with(name + "@");
      });
    });
    if (own != findings.begin() && own != findings.end())
      wanted_title_ = FindingTitle(check_, static_cast<int>(own - findings.begin()));
  }

  std::string title() const override { return "diff"; }
  std::string_view hints() const override {
    return "s side by side  Tab next hunk  / search  Esc back";
  }
  bool IsDivergence(size_t row) const override { return PlainText(Row(row)).starts_with("@@"); }

  Next Press(char key) override {
    if (key != 's') return nullptr;
    layout_.side_by_side = !layout_.side_by_side;
    layout_.columns = 0;
    return nullptr;
  }

  void Fit(size_t columns) override {
    if (std::exchange(layout_.columns, columns) == columns) return;
    absl::StatusOr<std::vector<StyledLine>> lines = DiffReport(check_, source_.blob, layout_);
    set_lines(lines.ok()
                  ? Wrapped(*lines, columns)
                  : std::vector<StyledLine>{{{OneLine(lines.status().message()), Tone::kBad}}});
    for (size_t row = 0; row < size() && !wanted_title_.empty(); ++row) {
      if (PlainText(Row(row)) + "\n" == wanted_title_) top = cursor = row;
    }
    wanted_title_.clear();
  }

 private:
  const ViewSource& source_;
  const v1::Check check_;
  DiffLayout layout_;
  std::string wanted_title_;
};

// The stages of one unit. `check`, `table` and `stages` belong to the CheckPage below this page,
// which is not refreshed while this page is open.
class StagesPage : public Page {
 public:
  StagesPage(const ViewSource& source, const v1::Check& check, const StageTable& table,
             const UnitStages& stages)
      : source_(source),
        check_(check),
        table_(table),
        stages_(stages),
        rows_(FoldStages(table, stages)) {
    const auto first = std::ranges::find(stages.marks, UnitStages::Mark::kDiverges);
    if (first != stages.marks.end()) GoTo(static_cast<int>(first - stages.marks.begin()));
  }

  std::string title() const override { return OneLine(stages_.unit->name(), 40); }
  std::string_view hints() const override {
    return "Enter diff  f fold  Tab divergence  / search  Esc back";
  }
  size_t size() const override { return is_folded_ ? rows_.size() : stages_.marks.size(); }
  StyledLine Row(size_t row) const override { return StageLine(table_, stages_, At(row)); }
  bool IsDivergence(size_t row) const override {
    const UnitStages::Mark mark = stages_.marks[At(row).first];
    return mark == UnitStages::Mark::kDiverges || mark == UnitStages::Mark::kReconverges;
  }

  // There may be a million rows but only few distinct names, so each name is matched once.
  std::function<bool(size_t)> Matcher(const std::string& needle) override {
    SetFolded(false);
    if (absl::StrContains(needle, " on ")) return Page::Matcher(needle);
    std::vector<bool> matches;
    for (const std::string& text : stages_.unit->strings())
      matches.push_back(absl::StrContainsIgnoreCase(text, needle));
    return [matches = std::move(matches), unit = stages_.unit](size_t row) {
      return matches[unit->stage_names(static_cast<int>(row))] ||
             matches[unit->stage_subjects(static_cast<int>(row))];
    };
  }

  Next Press(char key) override {
    if (size() == 0) return nullptr;
    if (key == 'f' || (key == '\n' && At(cursor).count > 1)) {
      SetFolded(!is_folded_);
    } else if (key == '\n' || key == 'd') {
      return std::make_unique<DiffPage>(source_, check_, stages_.unit->name());
    }
    return nullptr;
  }

 private:
  StageRow At(size_t row) const {
    return is_folded_ ? rows_[row] : StageRow{static_cast<int>(row)};
  }
  void GoTo(int stage) {
    cursor = is_folded_
                 ? std::ranges::upper_bound(rows_, stage, {}, &StageRow::first) - rows_.begin() - 1
                 : stage;
  }
  void SetFolded(bool is_folded) {
    if (size() == 0) return;
    const int stage = At(cursor).first;
    is_folded_ = is_folded;
    GoTo(stage);
  }

  const ViewSource& source_;
  const v1::Check& check_;
  const StageTable& table_;
  const UnitStages& stages_;
  const std::vector<StageRow> rows_;
  bool is_folded_ = true;
};

// The report, and then a row for each unit.
class CheckPage : public Page {
 public:
  CheckPage(const ViewSource& source, int64_t id) : source_(source), id_(id) {}

  std::string title() const override { return absl::StrCat("check ", id_); }
  std::string_view hints() const override {
    return "Tab unit that differs  Enter open  d diff  Esc back";
  }
  size_t size() const override { return report_.size() + units_.size(); }
  StyledLine Row(size_t row) const override {
    if (row < report_.size()) return report_[row];
    const auto [table, stages] = units_[row - report_.size()];
    StyledLine line = UnitHeading(*stages);
    if (!table->target.empty()) line.push_back({", for " + OneLine(table->target)});
    return line;
  }
  bool IsDivergence(size_t row) const override {
    return row >= report_.size() && units_[row - report_.size()].second->diverges;
  }

  Next Press(char key) override {
    if (key == '\n' && cursor >= report_.size() && cursor < size()) {
      const auto [table, stages] = units_[cursor - report_.size()];
      return std::make_unique<StagesPage>(source_, check_, *table, *stages);
    }
    if (key == '\n' && !units_.empty() && IsBlamedProgram(*units_[0].second->unit))
      return std::make_unique<StagesPage>(source_, check_, *units_[0].first, *units_[0].second);
    return key == '\n' || key == 'd' ? std::make_unique<DiffPage>(source_, check_, "") : nullptr;
  }

  absl::Status Refresh() override {
    // Only a check that has ended has a duration. With nothing left to explain, it will not change.
    if (check_.seconds() > 0 && std::ranges::none_of(check_.findings(), &v1::Finding::pending))
      return absl::OkStatus();
    ASSIGN_OR_RETURN(v1::Check check, source_.check(id_));
    const bool has_new_runs = check.runs_size() != check_.runs_size();
    check_ = std::move(check);
    columns_ = 0;
    if (has_new_runs) {
      units_.clear();
      ASSIGN_OR_RETURN(tables_, ReadStageTables(check_, source_.blob));
      for (const StageTable& table : tables_) {
        for (const UnitStages& stages : table.units) units_.emplace_back(&table, &stages);
      }
    }
    // The interpreter that writes a program's code differs too, but has no passes to show.
    std::ranges::stable_partition(
        units_, [&](const auto& unit) { return IsBlamedProgram(*unit.second->unit); });
    std::ranges::stable_partition(units_, [](const auto& unit) { return unit.second->diverges; });
    return absl::OkStatus();
  }

  void Fit(size_t columns) override {
    if (std::exchange(columns_, columns) == columns) return;
    std::string report = TextReport(check_, Occasion::kFromHistory, source_.handle);
    if (check_.verdict() == v1::Check::VERDICT_UNSPECIFIED && check_.started_micros() != 0)
      AddRow(report, "for",
             absl::FormatDuration(absl::Trunc(
                 absl::Now() - absl::FromUnixMicros(check_.started_micros()), absl::Seconds(1))));
    report_ = Wrapped(Highlighted(report + "\n"), columns);
  }

 private:
  // Whether a finding is about this program of a Python compiler. In a trace, such a unit has its
  // variant after its name, as in "mix@5957688c".
  bool IsBlamedProgram(const v1::Unit& unit) const {
    return std::ranges::any_of(check_.findings(), [&](const v1::Finding& finding) {
      return std::ranges::any_of(finding.units(), [&](const std::string& name) {
        return unit.name().starts_with(name + "@") ||
               (unit.name() == name && !finding.sites().empty());
      });
    });
  }

  const ViewSource& source_;
  const int64_t id_;
  v1::Check check_;
  size_t columns_ = 0;
  std::vector<StyledLine> report_;
  std::vector<StageTable> tables_;
  std::vector<std::pair<const StageTable*, const UnitStages*>> units_;
};

// The checks, with one row for all the compiles of a build. Given a build, its compiles.
class ChecksPage : public Page {
 public:
  explicit ChecksPage(const ViewSource& source, const ListEntry& build = {})
      : source_(source), is_of_build_(!build.checks.empty()) {
    cursor = 1;
    for (const v1::Check& compile : build.checks) entries_.push_back({{compile}});
  }

  std::string title() const override { return is_of_build_ ? "build" : "checks"; }
  std::string_view hints() const override { return "Enter open  Tab next that failed  / search"; }
  size_t size() const override { return entries_.size() + 1; }
  StyledLine Row(size_t row) const override {
    if (row == 0)
      return Highlighted(entries_.empty() ? "There are no checks yet." : ListHeading())[0];
    const ListEntry& entry = entries_[row - 1];
    return Highlighted(IsFolded(entry) ? BuildRow(entry) : ListRow(entry.checks[0]))[0];
  }
  bool IsDivergence(size_t row) const override {
    return row != 0 && std::ranges::any_of(entries_[row - 1].checks, [](const v1::Check& check) {
             return check.verdict() > v1::Check::DETERMINISTIC;
           });
  }

  Next Press(char key) override {
    if (key != '\n' || cursor == 0) return nullptr;
    const ListEntry& entry = entries_[cursor - 1];
    if (IsFolded(entry)) return std::make_unique<ChecksPage>(source_, entry);
    return NewCheckPage(source_, entry.checks[0].id());
  }

  absl::Status Refresh() override {
    if (is_of_build_) return absl::OkStatus();
    // A build is known by its first compile, since it may still be growing.
    const auto id_of = [](const ListEntry& entry) { return entry.checks.back().id(); };
    const int64_t selected = cursor != 0 && cursor < size() ? id_of(entries_[cursor - 1]) : 0;
    ASSIGN_OR_RETURN(const std::vector<v1::Check> checks, source_.list());
    entries_ = GroupByBuild(checks);
    const auto same = std::ranges::find(entries_, selected, id_of);
    cursor =
        same != entries_.end() ? same - entries_.begin() + 1 : std::min<size_t>(entries_.size(), 1);
    return absl::OkStatus();
  }

 private:
  bool IsFolded(const ListEntry& entry) const { return !is_of_build_ && entry.is_build(); }

  const ViewSource& source_;
  const bool is_of_build_;
  std::vector<ListEntry> entries_;
};

}  // namespace

std::function<bool(size_t)> Page::Matcher(const std::string& needle) {
  return [this, needle](size_t row) {
    return absl::StrContainsIgnoreCase(PlainText(Row(row)), needle);
  };
}

std::unique_ptr<Page> NewChecksPage(const ViewSource& source) {
  return std::make_unique<ChecksPage>(source);
}
std::unique_ptr<Page> NewCheckPage(const ViewSource& source, int64_t id) {
  return std::make_unique<CheckPage>(source, id);
}
std::unique_ptr<Page> NewHelpPage() {
  std::vector<StyledLine> lines;
  for (const std::string_view line : absl::StrSplit(kHelp, '\n'))
    lines.push_back({{std::string(line), line.starts_with(' ') ? Tone::kPlain : Tone::kStrong}});
  return std::make_unique<TextPage>(std::move(lines));
}

}  // namespace lockstep::client
