#pragma once

// A line diff with bounded time and memory.
//
// It first tries Myers' algorithm, which finds a shortest script, and gives up after a fixed number
// of edits or steps. It then matches the lines that occur exactly once on each side, as patience
// diff does, and tries Myers' algorithm again between those anchors. A stretch that still fails
// becomes a single edit.

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace lockstep {

// Lines [first_begin, first_end) of the first text are replaced by lines [second_begin, second_end)
// of the second.
struct Edit {
  size_t first_begin = 0;
  size_t first_end = 0;
  size_t second_begin = 0;
  size_t second_end = 0;
};

// Edits, in order and not touching, that turn `first` into `second`. The script is shortest when
// few lines differ. Otherwise it is only correct, and the time stays close to linear.
std::vector<Edit> FindEdits(std::span<const std::string_view> first,
                            std::span<const std::string_view> second);

}  // namespace lockstep
