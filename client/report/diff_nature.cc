#include "client/report/diff_nature.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "client/report/diff_layout.h"
#include "re2/re2.h"

namespace lockstep::client {
namespace {

using Lines = std::vector<std::string_view>;

// Whether two words may be names for the same value. Any two local names of IR, such as %a and
// %tmp, may be, unless the first is an x86 register. Other words may be operations or types, so
// they count only if they differ in nothing but a number, as t_1f3a9c and t_7700be do.
bool MayBeRenamed(std::string_view first, std::string_view second) {
  if (first.starts_with('%') && second.starts_with('%') &&
      !RE2::FullMatch(first, R"(%([re][a-d]x|[re][sd]i|[re][bs]p|r\d+[dwb]?|[xyz]mm\d+))"))
    return true;
  static const LazyRE2 kNoName = {R"(\d.*|.*[a-z](8|16|32|64|128)(_t)?|[iuvsrf]\d+)"};
  static const LazyRE2 kNumber = {R"([\da-f]{6,}|\d+)"};
  std::array stems = {std::string(first), std::string(second)};
  const bool is_type = RE2::FullMatch(first, *kNoName) && RE2::FullMatch(second, *kNoName);
  for (std::string& stem : stems) RE2::GlobalReplace(&stem, *kNumber, "");
  return !is_type && stems[0] == stems[1];
}

// Whether the words of the two texts correspond one to one. In an excerpt, a name that appears once
// may as well be a use of a different value, so a pair must appear `least_uses` times, unless the
// second name is not a local one and is absent from the first text.
bool AreRenamed(const std::array<Lines, 2>& lines, int least_uses) {
  struct Partner {
    std::string_view word;
    int uses = 0;
  };
  std::array<absl::flat_hash_map<std::string_view, Partner>, 2> partners;
  for (size_t line = 0; line < lines[0].size(); ++line) {
    const std::array words = {SplitWords(lines[0][line]), SplitWords(lines[1][line])};
    if (words[0].size() != words[1].size()) return false;
    for (size_t i = 0; i < words[0].size(); ++i) {
      for (const int side : {0, 1}) {
        Partner& partner =
            partners[side].try_emplace(words[side][i], Partner{words[1 - side][i]}).first->second;
        if (partner.word != words[1 - side][i]) return false;
        ++partner.uses;
      }
    }
  }
  return std::ranges::all_of(partners[0], [&](const auto& entry) {
    const auto& [word, partner] = entry;
    const bool is_new = !partners[0].contains(partner.word) && !word.starts_with('%');
    return word == partner.word ||
           (MayBeRenamed(word, partner.word) && (partner.uses >= least_uses || is_new));
  });
}

std::string_view Classify(std::array<Lines, 2> lines, int least_uses) {
  if (lines[0].size() != lines[1].size() || lines[0] == lines[1]) return "";
  const bool are_renamed = AreRenamed(lines, least_uses);
  for (Lines& side : lines) std::ranges::sort(side);
  if (lines[0] == lines[1]) return "the order of lines";
  return are_renamed ? "names" : "";
}

}  // namespace

std::string_view OnlyDifference(std::string_view first, std::string_view second) {
  return Classify({absl::StrSplit(first, '\n'), absl::StrSplit(second, '\n')}, 1);
}

std::string_view OnlyDifference(std::string_view diff) {
  const size_t hunks = diff.find("\n@@");
  if (hunks == std::string_view::npos || diff.ends_with("left out\n")) return "";
  std::array<Lines, 2> lines;
  for (const std::string_view line : absl::StrSplit(diff.substr(hunks), '\n')) {
    if (line.starts_with(' ') || line.starts_with('-')) lines[0].push_back(line.substr(1));
    if (line.starts_with(' ') || line.starts_with('+')) lines[1].push_back(line.substr(1));
  }
  return Classify(std::move(lines), 2);
}

}  // namespace lockstep::client
