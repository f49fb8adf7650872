#include "client/options/suggestion.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace lockstep::client {
namespace {

// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b) {
  // A word this long is not a typo, and the table for it would be huge.
  constexpr size_t kLongestWord = 200;
  if (const size_t longer = std::max(a.size(), b.size()); longer > kLongestWord) return longer;
  std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        table[i][j] = i + j;
        continue;
      }
      table[i][j] = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                              table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        table[i][j] = std::min(table[i][j], table[i - 2][j - 2] + 1);
      }
    }
  }
  return table[a.size()][b.size()];
}

}  // namespace

std::string DidYouMean(std::string_view word, std::span<const std::string> known) {
  const std::string typed = absl::AsciiStrToLower(word);
  std::string suggestion;
  size_t to_beat = typed.size() < 6 ? 2 : 3;
  for (const std::string& candidate : known) {
    const std::string lower = absl::AsciiStrToLower(candidate);
    // "environment" for "env", or "comm" for "command".
    const bool abbreviates = std::min(typed.size(), lower.size()) >= 3 &&
                             (typed.starts_with(lower) || lower.starts_with(typed));
    const size_t distance = abbreviates && typed != lower ? 1 : EditDistance(typed, lower);
    if (distance < to_beat) {
      to_beat = distance;
      suggestion = absl::StrCat("; did you mean '", candidate, "'?");
    }
  }
  return suggestion;
}

}  // namespace lockstep::client
