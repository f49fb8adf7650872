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

// Lays out a unified diff, in one column or two. Within each run of changed lines, the n-th removed
// line is paired with the n-th added line, and the words in which they differ are marked. `diff`
// may hold any bytes.
std::vector<StyledLine> LayOutDiff(std::string_view diff, const DiffLayout& layout);

// Splits a line into names and numbers, runs of spaces, and single other characters. Joined, the
// pieces are the line again.
std::vector<std::string_view> SplitWords(std::string_view line);

}  // namespace lockstep::client
