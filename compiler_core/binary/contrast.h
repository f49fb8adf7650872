#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lockstep::engine::binary {

// Returns "left | right", with each line cut down to the words that differ.
std::string ContrastWords(std::string_view left, std::string_view right);

// As ContrastWords, but lines that are short enough stay whole.
std::string ContrastLines(std::string_view left, std::string_view right);

// `text` in at most `limit` bytes, with "..." for its middle. Splits no UTF-8 character.
std::string Abbreviate(std::string_view text, size_t limit);

// One line of a summary: where, then what.
std::string SummaryLine(std::string_view place, std::string_view contrast);

}  // namespace lockstep::engine::binary
