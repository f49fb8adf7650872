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
  // The largest distance, in units in the last place. Empty if the difference has no distance:
  // another shape or type, an integer, or a NaN or infinity on one side.
  std::optional<uint64_t> worst_ulp = 0;
};

// Returns nothing unless both are .npy or .npz files. Accepts any bytes.
std::optional<ArrayDifference> CompareArrays(std::string_view first, std::string_view second);

}  // namespace lockstep::engine::binary
