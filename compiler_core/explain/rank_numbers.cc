#include "compiler_core/explain/rank_numbers.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace lockstep::engine::explain {
namespace {

std::vector<std::string_view> WordsOf(std::string_view line) {
  static const LazyRE2 kWord = {
      R"(((?:\w\w/)?[a-z2-7]{50,}\b|\d+\.\d*(?:[eE][-+]?\d+)?\w*|%[\w.]+|\w+(?:\.\d+)?|.))",
      RE2::Latin1};
  std::vector<std::string_view> words;
  for (std::string_view word; RE2::Consume(&line, *kWord, &word);) words.push_back(word);
  return words;
}

bool IsDigest(std::string_view word) {
  static const LazyRE2 kDigest = {R"([0-9a-f]{32,}|(\w\w/)?[a-z2-7]{50,})", RE2::Latin1};
  return RE2::FullMatch(word, *kDigest) && !std::ranges::all_of(word, absl::ascii_isdigit);
}

// The offset of both numbers from their ranks, if they are the ranks' own.
std::optional<double> OffsetOfOwnNumbers(const std::array<RankText, 2>& words) {
  static const LazyRE2 kNumber = {
      R"((?i)((?:\w*(?:rank|device|gpu|cuda|stream)_?)?)(\d+(?:\.\d*)?(?:e[-+]?\d+)?)[flu]*)",
      RE2::Latin1};
  std::array<std::string_view, 2> stems;
  std::array<double, 2> offsets = {};
  for (int side = 0; side < 2; ++side) {
    if (!RE2::FullMatch(words[side].text, *kNumber, &stems[side], &offsets[side]))
      return std::nullopt;
    offsets[side] -= words[side].rank;
  }
  const bool are_own = stems[0] == stems[1] && offsets[0] == offsets[1] && offsets[0] <= 1;
  return are_own ? std::optional(offsets[0]) : std::nullopt;
}

void CompareLines(const std::array<RankText, 2>& lines, WordDifferences& found) {
  static const LazyRE2 kRecord = {"(after code|binary) [0-9a-f]+", RE2::Latin1};
  static const LazyRE2 kDevice = {"(?i)device|cuda|gpu|stream|rank", RE2::Latin1};
  if (std::array<std::string_view, 2> kinds;
      RE2::FullMatch(lines[0].text, *kRecord, kinds.data()) &&
      RE2::FullMatch(lines[1].text, *kRecord, &kinds[1]) && kinds[0] == kinds[1]) {
    (kinds[0] == "binary" ? found.binaries : found.digests) = true;
    return;
  }
  const std::array words = {WordsOf(lines[0].text), WordsOf(lines[1].text)};
  found.others = words[0].size() != words[1].size();
  for (size_t i = 0; i < words[0].size() && !found.others; ++i) {
    if (words[0][i] == words[1][i]) continue;
    const std::optional<double> offset =
        OffsetOfOwnNumbers({{{words[0][i], lines[0].rank}, {words[1][i], lines[1].rank}}});
    if (!offset) {
      (IsDigest(words[0][i]) && IsDigest(words[1][i]) ? found.digests : found.others) = true;
    } else if (RE2::PartialMatch(lines[0].text, *kDevice)) {
      found.devices = true;
    } else {
      found.constants = true;
      for (int side = 0; side < 2; ++side) found.foldable[side] |= lines[side].rank + *offset <= 1;
    }
  }
}

std::vector<std::string> OperationsOf(std::string_view text) {
  // Values of LLVM, MLIR and FX, those of a jaxpr, and the numbers of all other names.
  static const LazyRE2 kName = {R"(%[\w.\-]+|\b[a-z]{1,2}\b|\b[0-9a-f]{16,}\b|[_.]?\d+)",
                                RE2::Latin1};
  std::string plain(text);
  RE2::GlobalReplace(&plain, *kName, "");
  return absl::StrSplit(plain, '\n');
}

}  // namespace

WordDifferences CompareWords(const RankText& first, const RankText& second) {
  const std::vector<std::string_view> left = absl::StrSplit(first.text, '\n');
  const std::vector<std::string_view> right = absl::StrSplit(second.text, '\n');
  WordDifferences found{.others = left.size() != right.size()};
  for (size_t line = 0; line < left.size() && !found.others; ++line) {
    if (left[line] == right[line]) continue;
    CompareLines({{{left[line], first.rank}, {right[line], second.rank}}}, found);
  }
  return found;
}

Rearrangement CompareOperations(std::string_view first, std::string_view second) {
  std::array lines = {OperationsOf(first), OperationsOf(second)};
  if (lines[0] == lines[1]) return Rearrangement::kOperands;
  for (std::vector<std::string>& side : lines) std::ranges::sort(side);
  return lines[0] == lines[1] ? Rearrangement::kOrder : Rearrangement::kOperations;
}

bool OnlyLacksOperations(std::string_view shorter, std::string_view longer) {
  const std::vector<std::string> wanted = OperationsOf(shorter);
  auto next = wanted.begin();
  for (const std::string& line : OperationsOf(longer)) {
    if (next != wanted.end() && *next == line) ++next;
  }
  return next == wanted.end();
}

}  // namespace lockstep::engine::explain
