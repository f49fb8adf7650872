#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler_core/binary/comparison.h"
#include "compiler_core/binary/contrast.h"
#include "compiler_core/binary/line_diff.h"

namespace lockstep::engine::binary {
namespace {

constexpr size_t kSniffLength = 4096;
constexpr size_t kNowhere = std::string_view::npos;

std::string_view FirstWord(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return text.substr(0, text.find_first_of(" \t\r\n(;"));
}

// "kernel NAME" or "function NAME" if `line` begins one.
std::string PtxFunction(std::string_view line) {
  if (!line.starts_with('.')) return "";
  if (const size_t at = line.find(".entry "); at != kNowhere) {
    return absl::StrCat("kernel ", FirstWord(line.substr(at + 7)));
  }
  const size_t at = line.find(".func ");
  if (at == kNowhere) return "";
  std::string_view rest = absl::StripLeadingAsciiWhitespace(line.substr(at + 6));
  if (rest.starts_with('(')) rest.remove_prefix(rest.find(')') + 1);  // The return value.
  return absl::StrCat("function ", FirstWord(rest));
}

std::string IrFunction(std::string_view line) {
  const size_t at = line.find('@');
  if (!line.starts_with("define ") || at == kNowhere) return "";
  return absl::StrCat("function ", FirstWord(line.substr(at)));
}

// The function, kernel or directive that holds line `index`, if `text` is PTX or LLVM IR.
std::string Enclosing(std::string_view text, size_t index) {
  const std::string_view start = text.substr(0, kSniffLength);
  const bool ptx = absl::StrContains(start, ".version ") && absl::StrContains(start, "\n.target ");
  std::string function;
  std::string_view line;
  for (size_t i = 0; i <= index; ++i) {
    if (line.starts_with('}') || (ptx && line.starts_with(';'))) function.clear();
    line = TakeLine(text);
    std::string begun = ptx ? PtxFunction(line) : IrFunction(line);
    if (!begun.empty()) function = std::move(begun);
  }
  if (ptx && function.empty() && FirstWord(line).starts_with('.')) {
    return absl::StrCat(FirstWord(line), " directive");
  }
  return function;
}

std::string_view LineAt(const std::vector<std::string_view>& lines, size_t index, size_t end) {
  return index < end ? lines[index] : "";
}

// Returns the first line of the range that is not blank, since that shows the change better.
std::string_view TellingLine(const std::vector<std::string_view>& lines, size_t index, size_t end) {
  while (index + 1 < end && lines[index] == "\n") ++index;
  return LineAt(lines, index, end);
}

}  // namespace

bool IsText(std::string_view content) {
  // An `ar` archive of text files has no byte that marks it as binary.
  if (content.starts_with("!<arch>\n") || content.starts_with("!<thin>\n")) return false;
  if (absl::StrContains(content, '\0')) return false;
  const std::string_view start = content.substr(0, kSniffLength);
  const size_t controls = std::ranges::count_if(start, [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c) && c != '\x1b';
  });
  return controls * 32 <= start.size();
}

Comparison CompareText(std::string_view first, std::string_view second, std::string_view heading) {
  const LineDiff diff(first, second);
  const Edit& edit = diff.edits().front();
  const size_t index = diff.skipped() + edit.first_begin;
  const bool reordered = HaveSameLines(first, second);
  // A line that has moved is best shown beside the one that took its place.
  const auto shown = [&](const std::vector<std::string_view>& lines, size_t begin, size_t end) {
    return reordered ? LineAt(lines, begin, lines.size()) : TellingLine(lines, begin, end);
  };
  const std::string_view left = shown(diff.first(), edit.first_begin, edit.first_end);
  const std::string_view right = shown(diff.second(), edit.second_begin, edit.second_end);

  const std::string enclosing = Enclosing(left.empty() ? second : first, index);
  return {
      .place = absl::StrCat(enclosing, enclosing.empty() ? "" : ", ", "line ", index + 1,
                            reordered ? ", only the order of lines" : ""),
      .contrast = reordered ? ContrastLines(left, right) : ContrastWords(left, right),
      .hunks = diff.Hunks(heading),
  };
}

}  // namespace lockstep::engine::binary
