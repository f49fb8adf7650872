#pragma once

#include <string_view>
#include <vector>

#include "client/report/styled_text.h"

namespace lockstep::client {

struct DiffLayout {
  bool side_by_side = false;
  size_t columns = 160;
  // Without colours, a line of carets marks the words that differ.
  bool color = false;
};

// A unified diff, with the words that differ marked. It may hold any bytes.
std::vector<StyledLine> LayOutDiff(std::string_view diff, const DiffLayout& layout);

// Names and numbers, runs of spaces, and each other character. Together they are the line.
std::vector<std::string_view> SplitWords(std::string_view line);

}  // namespace lockstep::client
