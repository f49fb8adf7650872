#include "compiler_core/binary/contrast.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace lockstep::engine::binary {
namespace {

constexpr size_t kWordsLimit = 40;
constexpr size_t kLineLimit = 52;
constexpr size_t kLeadIn = 12;
constexpr size_t kSummaryLineLimit = 200;
constexpr size_t kShortestPlace = 60;

bool IsSeparator(char c) { return absl::ascii_isspace(c) || c == ',' || c == ';'; }

bool IsContinuation(std::string_view text, size_t at) {
  return at < text.size() && (text[at] & 0xc0) == 0x80;
}

// The words of `line` that touch [begin, end). If those are too long, the part around `begin`.
std::string Excerpt(std::string_view line, size_t begin, size_t end) {
  size_t words_begin = begin;
  size_t words_end = end;
  while (words_begin > 0 && !IsSeparator(line[words_begin - 1])) --words_begin;
  while (words_end < line.size() && !IsSeparator(line[words_end])) ++words_end;
  size_t from = words_begin;
  size_t to = words_end;
  if (to - from > kWordsLimit) {
    to = end;
    while (to < words_end && to < end + kLeadIn && absl::ascii_isalnum(line[to])) ++to;
    to = std::min({to + 1, words_end, begin + kWordsLimit});
    if (to - from > kWordsLimit && begin - from > kLeadIn) {
      from = std::min(to - kWordsLimit, begin - kLeadIn);
    }
    while (from > words_begin && IsContinuation(line, from)) --from;
    while (to > from && IsContinuation(line, to)) --to;
  }
  return absl::StrCat(from > words_begin ? "..." : "", line.substr(from, to - from),
                      to < words_end ? "..." : "");
}

std::string Pair(std::string_view left, std::string_view right) {
  const auto shown = [](std::string_view side) { return side.empty() ? "(nothing)" : side; };
  return absl::StrCat(shown(left), " | ", shown(right));
}

// Quotes two lines that differ only in white space, so that the difference shows.
std::string ContrastSpace(std::string_view left, std::string_view right) {
  const size_t at = std::ranges::mismatch(left, right).in1 - left.begin();
  const auto quoted = [from = at - std::min(at, kLeadIn)](std::string_view line) {
    return absl::StrCat("\"",
                        absl::StrReplaceAll(line.substr(from, 2 * kLeadIn),
                                            {{"\t", "\\t"}, {"\r", "\\r"}, {"\n", "\\n"}}),
                        "\"");
  };
  return Pair(quoted(left), quoted(right));
}

}  // namespace

std::string ContrastWords(std::string_view left, std::string_view right) {
  const std::string_view a = absl::StripAsciiWhitespace(left);
  const std::string_view b = absl::StripAsciiWhitespace(right);
  const size_t prefix = std::ranges::mismatch(a, b).in1 - a.begin();
  const size_t most = std::min(a.size(), b.size()) - prefix;
  size_t suffix = 0;
  while (suffix < most && a[a.size() - 1 - suffix] == b[b.size() - 1 - suffix]) ++suffix;
  const std::string_view only_a = a.substr(prefix, a.size() - suffix - prefix);
  const std::string_view only_b = b.substr(prefix, b.size() - suffix - prefix);
  if (absl::StripAsciiWhitespace(only_a).empty() && absl::StripAsciiWhitespace(only_b).empty()) {
    return ContrastSpace(left, right);
  }
  return Pair(Excerpt(a, prefix, a.size() - suffix), Excerpt(b, prefix, b.size() - suffix));
}

std::string ContrastLines(std::string_view left, std::string_view right) {
  const std::string_view a = absl::StripAsciiWhitespace(left);
  const std::string_view b = absl::StripAsciiWhitespace(right);
  if (a == b || std::max(a.size(), b.size()) > kLineLimit) return ContrastWords(left, right);
  return Pair(a, b);
}

std::string Abbreviate(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  size_t head = (limit - 3) / 2;
  size_t tail = text.size() - (limit - 3 - head);
  while (head > 0 && IsContinuation(text, head)) --head;
  while (IsContinuation(text, tail)) ++tail;
  return absl::StrCat(text.substr(0, head), "...", text.substr(tail));
}

std::string SummaryLine(std::string_view place, std::string_view contrast) {
  const auto one_line = [](std::string_view text) {
    return absl::StrReplaceAll(Printable(text), {{"\t", " "}, {"\n", "\\n"}});
  };
  const std::string what = Abbreviate(one_line(contrast), kSummaryLineLimit - kShortestPlace - 2);
  return absl::StrCat(Abbreviate(one_line(place), kSummaryLineLimit - what.size() - 2), "  ", what);
}

}  // namespace lockstep::engine::binary
