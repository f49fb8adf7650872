#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::engine {

// The search for a cause changes dimensions in this order. It ends with the heap, which most others
// can move.
enum class Dimension : uint8_t {
  kProcessId,
  kTime,
  kRandom,
  kHashSeed,
  kThreads,
  kPath,
  kFileTime,
  kDirectoryOrder,
  kLocale,
  kEnvironment,
  kHistory,
  kHeap,
  // Held in every run of a check, and so no cause of a difference. Only experiments vary it.
  kBlockOrder,
};
inline constexpr size_t kDimensionCount = static_cast<size_t>(Dimension::kBlockOrder) + 1;

using Dimensions = std::set<Dimension>;
const Dimensions& AllDimensions();

// As `--vary` names it.
std::string_view NameOf(Dimension dimension);

// The classes of dimensions, and then their own names.
std::vector<std::string_view> DimensionWords();

// Parses a list such as "all,-path". One that starts with a subtraction starts from `initial`.
absl::StatusOr<Dimensions> ParseDimensions(std::string_view list, const Dimensions& initial);

// Whether the dimension differs between two runs on one machine, and so is in the class `run`.
bool DiffersBetweenRuns(Dimension dimension);

}  // namespace lockstep::engine
