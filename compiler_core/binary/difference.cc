#include "compiler_core/binary/difference.h"

#include <optional>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "compiler_core/binary/arrays.h"
#include "compiler_core/binary/comparison.h"
#include "compiler_core/binary/contrast.h"
#include "compiler_core/binary/filter.h"
#include "compiler_core/binary/line_diff.h"

namespace lockstep::engine::binary {
namespace {

constexpr int kMostSummaryLines = 4;
constexpr size_t kLongestSummaryLine = 200;

std::string UnifiedDiff(std::string_view hunks, const DifferenceOptions& options) {
  std::string diff = Printable(
      absl::StrCat("--- ", options.first_label, "\n+++ ", options.second_label, "\n", hunks));
  if (diff.size() <= kDiffLimit) return diff;
  constexpr std::string_view kCut = "\\ The rest is left out\n";
  diff.resize(diff.rfind('\n', kDiffLimit - kCut.size() - 1) + 1);
  diff += kCut;
  return diff;
}

Difference FromComparison(const Comparison& comparison, const DifferenceOptions& options) {
  return {{SummaryLine(comparison.place, comparison.contrast)},
          UnifiedDiff(comparison.hunks, options)};
}

// The formats are read in another process, because LLVM is slow to load and may abort on a
// malformed file. It prints the summary, an empty line and the hunks.
std::optional<Difference> AskHelper(std::string_view first, std::string_view second,
                                    const DifferenceOptions& options) {
  if (options.runtime_folder.empty()) return std::nullopt;
  std::vector<std::string> command = {options.runtime_folder + "/lockstep-describe"};
  if (options.every_part) command.emplace_back("--all");
  command.insert(command.end(), options.files.begin(), options.files.end());
  std::vector inputs = {first, second};
  if (!options.files.empty()) inputs.clear();
  const std::optional<std::string> output =
      RunFilter(std::move(command), inputs, options.search_path, options.time_limit);
  if (!output) return std::nullopt;
  const std::string_view answer = *output;
  const size_t blank = answer.find("\n\n");
  if (blank == std::string_view::npos) return std::nullopt;
  return Difference{absl::StrSplit(answer.substr(0, blank), '\n'),
                    UnifiedDiff(answer.substr(blank + 2), options)};
}

}  // namespace

Difference DescribeDifference(std::string_view first, std::string_view second,
                              const DifferenceOptions& options) {
  if (first == second) return {};
  if (std::optional<ArrayDifference> arrays = CompareArrays(first, second)) {
    Difference difference{.diff = UnifiedDiff(absl::StrJoin(arrays->lines, "\n") + "\n", options)};
    for (const std::string& line : arrays->lines | std::views::take(kMostSummaryLines))
      difference.summary.push_back(Abbreviate(Printable(line), kLongestSummaryLine));
    return difference;
  }
  if (IsText(first) && IsText(second)) return FromComparison(CompareText(first, second), options);
  if (std::optional<Difference> answer = AskHelper(first, second, options)) {
    return *std::move(answer);
  }
  return FromComparison(CompareBytes(first, second), options);
}

}  // namespace lockstep::engine::binary
