#pragma once

// Text with emphasis, for a terminal or for the viewer.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::client {

// Each is shown in a colour that reads on light and dark backgrounds alike.
enum class Tone : uint8_t { kPlain, kStrong, kFaint, kGood, kBad, kWarning, kGoodWord, kBadWord };

struct Span {
  // Printable, with no newline.
  std::string text;
  Tone tone = Tone::kPlain;
};
using StyledLine = std::vector<Span>;

std::string PlainText(const StyledLine& line);
// Returns the line for a terminal, ending in a newline.
std::string Rendered(const StyledLine& line, bool color);

// Styles a plain report, by recognising its verdicts, titles, labels and diff lines.
std::vector<StyledLine> Highlighted(std::string_view report);
// Returns the report with terminal colours if `color` is set, and otherwise unchanged.
std::string Painted(std::string_view report, bool color);

// Width and Slice count UTF-8 characters, and assume that each takes one column.
size_t Width(std::string_view text);
StyledLine Slice(const StyledLine& line, size_t first, size_t count);

}  // namespace lockstep::client
