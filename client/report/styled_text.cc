#include "client/report/styled_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

namespace lockstep::client {
namespace {

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

Tone ToneOfVerdict(std::string_view word) {
  if (RE2::FullMatch(word, "DETERMINISTIC|AGREE|REPRODUCED|REDUCED|FIXED")) return Tone::kGood;
  return RE2::FullMatch(word, "RUNNING|NOTHING_COMPARED|INCOMPLETE") ? Tone::kWarning : Tone::kBad;
}

Tone ToneOfRow(std::string_view label, std::string_view text) {
  if (label == "diff" && text.starts_with('-')) return Tone::kBad;
  if (label == "diff" && text.starts_with('+')) return Tone::kGood;
  if (label == "came" || label == "stays" || label == "missing") return Tone::kBad;
  if (label == "went" || label == "fixed") return Tone::kGood;
  return label == "stage" || label == "site" || label == "next" ? Tone::kStrong : Tone::kPlain;
}

}  // namespace

std::string PlainText(const StyledLine& line) {
  std::string text;
  for (const Span& span : line) text += span.text;
  return text;
}

std::string Rendered(const StyledLine& line, bool color) {
  constexpr std::string_view kCodes[] = {"", "1", "2", "32", "31", "35", "32;7", "31;7"};
  std::string text;
  for (const auto& [words, tone] : line) {
    const bool paints = color && tone != Tone::kPlain && !words.empty();
    text += paints ? absl::StrCat("\x1b[", kCodes[static_cast<size_t>(tone)], "m", words, "\x1b[0m")
                   : words;
  }
  return text + "\n";
}

std::vector<StyledLine> Highlighted(std::string_view report) {
  static const LazyRE2 kVerdict = {R"(( *\d+  )?([A-Z][A-Z_]{4,})(  .*)?)"};
  static const LazyRE2 kRow = {R"((  [a-z ]{8} )(.*))"};
  std::vector<StyledLine> lines;
  std::string label;
  for (const std::string_view line : absl::StrSplit(absl::StripSuffix(report, "\n"), '\n')) {
    std::string head;
    std::string word;
    std::string rest;
    if (RE2::FullMatch(line, *kVerdict, &head, &word, &rest)) {
      lines.push_back({{head}, {word, ToneOfVerdict(word)}, {rest}});
    } else if (RE2::FullMatch(line, *kRow, &head, &rest)) {
      if (head[2] != ' ') label = absl::StripAsciiWhitespace(head);
      lines.push_back({{head, Tone::kFaint}, {rest, ToneOfRow(label, rest)}});
    } else {
      const bool is_title = !line.starts_with(' ') || line.starts_with("   ID  ");
      lines.push_back({{std::string(line), is_title ? Tone::kStrong : Tone::kPlain}});
    }
  }
  return lines;
}

std::string Painted(std::string_view report, bool color) {
  if (!color || report.empty()) return std::string(report);
  std::string text;
  for (const StyledLine& line : Highlighted(report)) text += Rendered(line, color);
  return text;
}

size_t Width(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

StyledLine Slice(const StyledLine& line, size_t first, size_t count) {
  StyledLine slice;
  size_t seen = 0;
  for (const auto& [text, tone] : line) {
    Span part{.tone = tone};
    for (const char byte : text) {
      seen += StartsCharacter(byte) ? 1 : 0;
      if (seen > first + count) break;
      if (seen > first) part.text += byte;
    }
    if (!part.text.empty()) slice.push_back(std::move(part));
  }
  return slice;
}

}  // namespace lockstep::client
