#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace lockstep {

// Lines [first_begin, first_end) give way to lines [second_begin, second_end).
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
