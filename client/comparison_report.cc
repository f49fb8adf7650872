#include "client/comparison_report.h"

#include <ranges>

#include "absl/strings/str_cat.h"
#include "client/wording.h"

namespace lockstep {
namespace {

constexpr int kMostRows = 10;

template <typename List, typename Describe>
void AddRows(std::string& rows, std::string_view label, const List& list, Describe describe) {
  for (const auto& entry : list | std::views::take(kMostRows)) AddRow(rows, label, describe(entry));
  if (list.size() > kMostRows)
    AddRow(rows, "", absl::StrCat("and ", list.size() - kMostRows, " more; --json has all"));
}

std::string For(const std::string& target) { return target.empty() ? "" : " for " + target; }
std::string OrNone(const std::string& value) { return value.empty() ? "none" : value; }

}  // namespace

std::string ComparisonReport(const v1::Comparison& comparison) {
  std::string report =
      absl::StrCat(comparison.agree() ? "AGREE" : "DIFFER", "   ", OneLine(comparison.summary()),
                   "   (checks ", comparison.first(), " and ", comparison.second(), ")\n");
  AddRows(report, "stage", comparison.units(), [](const v1::Comparison::Unit& unit) {
    return absl::StrCat(unit.name(), For(unit.target()), ": ", unit.stage(),
                        unit.stage().empty() || unit.detail().empty() ? "" : " ", unit.detail());
  });
  AddRows(report, "output", comparison.outputs(), [](const v1::Comparison::Output& output) {
    return absl::StrCat(output.path(), For(output.target()), ": ", output.difference());
  });
  for (const v1::Comparison::Fact& fact : comparison.facts())
    AddRow(report, "setting",
           absl::StrCat(fact.name(), "  ", OrNone(fact.first()), " | ", OrNone(fact.second())));
  if (!comparison.agree() && comparison.facts().empty())
    AddRow(report, "setting",
           "host, toolchain, command and folder are the same: did the input change?");
  for (const std::string& note : comparison.notes()) AddRow(report, "note", note);
  return report;
}

}  // namespace lockstep
