#pragma once

// NumPy's .npy and .npz files, compared as numbers.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::binary {

inline bool IsArrayName(std::string_view path) {
  return path.ends_with(".npy") || path.ends_with(".npz");
}

struct ArrayDifference {
  bool IsWithin(uint64_t tolerance) const { return worst_ulp && *worst_ulp <= tolerance; }

  // One for each array that differs: how many numbers do, the worst distance, and where that is.
  std::vector<std::string> lines;
  // Empty if no distance describes it: for another shape or type, an integer, or a NaN on one side.
  std::optional<uint64_t> worst_ulp = 0;
};

// Nothing unless both are such files. Accepts any bytes.
std::optional<ArrayDifference> CompareArrays(std::string_view first, std::string_view second);

}  // namespace lockstep::engine::binary
