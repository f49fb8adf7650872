#include "compiler_core/binary/line_diff.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"

namespace lockstep::engine::binary {
namespace {

constexpr size_t kContext = 3;
// Bounds the memory. A diff of kDiffLimit bytes seldom reaches this far past its start.
constexpr size_t kMostLines = 500'000;
// A long edit alternates between its sides, so that a diff that is cut still shows both.
constexpr size_t kLongestRun = 100;

std::vector<std::string_view> TakeLines(std::string_view& text) {
  std::vector<std::string_view> lines;
  while (!text.empty() && lines.size() < kMostLines) lines.push_back(TakeLine(text));
  return lines;
}

std::string Range(size_t begin, size_t count) {
  return absl::StrCat(count == 0 ? begin : begin + 1, ",", count);
}

void AppendLines(char mark, const std::vector<std::string_view>& lines, size_t begin, size_t end,
                 std::string& out) {
  for (size_t i = begin; i < end && out.size() <= kDiffLimit; ++i) {
    out += mark;
    out += lines[i].substr(0, kDiffLimit);
    if (!lines[i].ends_with('\n')) out += "\n\\ No newline at end of file\n";
  }
}

size_t SumOfLineHashes(std::string_view text) {
  size_t sum = 0;
  while (!text.empty()) {
    std::string_view line = TakeLine(text);
    if (line.ends_with('\n')) line.remove_suffix(1);
    sum += std::hash<std::string_view>()(line);
  }
  return sum;
}

}  // namespace

std::string_view TakeLine(std::string_view& text) {
  const size_t newline = text.find('\n');
  const std::string_view line =
      newline == std::string_view::npos ? text : text.substr(0, newline + 1);
  text.remove_prefix(line.size());
  return line;
}

bool HaveSameLines(std::string_view first, std::string_view second) {
  return first.size() == second.size() && SumOfLineHashes(first) == SumOfLineHashes(second);
}

LineDiff::LineDiff(std::string_view first, std::string_view second) {
  size_t start = std::ranges::mismatch(first, second).in1 - first.begin();
  for (size_t newlines = 0; start > 0; --start) {
    if (first[start - 1] == '\n' && ++newlines > kContext) break;
  }
  skipped_ = std::ranges::count(first.substr(0, start), '\n');
  first.remove_prefix(start);
  second.remove_prefix(start);
  first_ = TakeLines(first);
  second_ = TakeLines(second);
  edits_ = FindEdits(first_, second_);
  complete_ = first.empty() && second.empty();
  // If the texts were truncated at lines that do not correspond, the last edit is an artefact of
  // that.
  if (!complete_ && edits_.size() > 1 && edits_.back().first_end == first_.size()) {
    edits_.pop_back();
  }
}

std::string LineDiff::Hunks(std::string_view heading) const {
  std::string out;
  for (size_t begin = 0, end = 1; begin < edits_.size() && out.size() <= kDiffLimit;
       begin = end++) {
    while (end < edits_.size() &&
           edits_[end].first_begin - edits_[end - 1].first_end <= 2 * kContext) {
      ++end;
    }
    AppendHunk(begin, end, heading, out);
  }
  if (!complete_) absl::StrAppend(&out, "\\ Not compared past line ", skipped_ + kMostLines, "\n");
  return out;
}

void LineDiff::AppendHunk(size_t begin, size_t end, std::string_view heading,
                          std::string& out) const {
  const Edit& head = edits_[begin];
  const Edit& tail = edits_[end - 1];
  const size_t before = std::min(kContext, head.first_begin);
  const size_t after =
      std::min({kContext, first_.size() - tail.first_end, second_.size() - tail.second_end});
  const size_t context = before + after;
  absl::StrAppend(
      &out, "@@ -",
      Range(skipped_ + head.first_begin - before, tail.first_end - head.first_begin + context),
      " +",
      Range(skipped_ + head.second_begin - before, tail.second_end - head.second_begin + context),
      heading.empty() ? " @@" : " @@ ", heading, "\n");

  size_t x = head.first_begin - before;
  for (size_t i = begin; i < end; ++i) {
    const Edit& edit = edits_[i];
    AppendLines(' ', first_, x, edit.first_begin, out);
    x = edit.first_begin;
    size_t y = edit.second_begin;
    while (edit.first_end - x > kLongestRun && edit.second_end - y > kLongestRun) {
      AppendLines('-', first_, x, x + kLongestRun, out);
      AppendLines('+', second_, y, y + kLongestRun, out);
      x += kLongestRun;
      y += kLongestRun;
    }
    AppendLines('-', first_, x, edit.first_end, out);
    AppendLines('+', second_, y, edit.second_end, out);
    x = edit.first_end;
  }
  AppendLines(' ', first_, x, x + after, out);
}

}  // namespace lockstep::engine::binary
