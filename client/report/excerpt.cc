#include "client/report/excerpt.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

constexpr size_t kDiffLines = 11;
constexpr size_t kDiffWidth = 120;
// The most consecutive lines to show that are all removed, all added or all context. Without this
// limit a long removal would crowd out what replaced it.
constexpr size_t kLinesOfOneKind = 3;
constexpr size_t kMessageHead = 16;
constexpr size_t kMessageTail = 8;
constexpr std::string_view kGap = "...";

std::vector<std::string_view> Lines(std::string_view text) {
  return absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n');
}

bool IsHunkHeader(std::string_view line) { return line.starts_with("@@"); }
bool IsChange(std::string_view line) { return line.starts_with('-') || line.starts_with('+'); }

}  // namespace

std::string DiffExcerpt(std::string_view diff) {
  const std::vector<std::string_view> lines = Lines(diff);
  auto line = std::find_if(std::ranges::find_if(lines, IsHunkHeader), lines.end(), IsChange);
  if (line == lines.end()) return "";
  if (!IsHunkHeader(line[-1])) --line;

  std::vector<std::string> shown;
  const auto leave_out = [&] {
    if (shown.back() != kGap) shown.emplace_back(kGap);
  };
  size_t streak = 0;
  for (; line != lines.end() && shown.size() < kDiffLines; ++line) {
    streak = line->substr(0, 1) == line[-1].substr(0, 1) ? streak + 1 : 1;
    if (IsHunkHeader(*line) || streak > kLinesOfOneKind) {
      leave_out();
    } else {
      shown.push_back(OneLine(*line, kDiffWidth));
    }
  }
  if (line != lines.end()) leave_out();
  return absl::StrJoin(shown, "\n");
}

std::string MessageExcerpt(std::string_view message) {
  std::vector<std::string_view> lines = Lines(message);
  std::string gap;
  if (lines.size() > kMessageHead + kMessageTail + 1) {
    gap = absl::StrCat("... ", lines.size() - kMessageHead - kMessageTail, " more lines");
    lines.insert(lines.erase(lines.begin() + kMessageHead, lines.end() - kMessageTail), gap);
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace lockstep::client
