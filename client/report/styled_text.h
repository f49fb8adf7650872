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
// With a newline.
std::string Rendered(const StyledLine& line, bool color);

// Finds the verdicts, titles, labels and diffs in a report.
std::vector<StyledLine> Highlighted(std::string_view report);
std::string Painted(std::string_view report, bool color);

// These count characters, and take each for one column.
size_t Width(std::string_view text);
StyledLine Slice(const StyledLine& line, size_t first, size_t count);

}  // namespace lockstep::client
