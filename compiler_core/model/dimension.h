#pragma once

// A dimension is one thing outside a command's inputs that its outputs should not depend on, such
// as the time or the addresses on the heap. Each run has a value for each dimension
// (run/conditions.h). A check varies them to provoke differences, and a finding's cause is the
// dimension that the output was shown to follow.

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::engine {

// The search for a cause changes dimensions in this order. The heap comes after the others, because
// most of them can shift its addresses as a side effect.
enum class Dimension : uint8_t {
  kProcessId,
  kTime,
  kElapsedTime,
  kRandom,
  kMemory,
  kHashSeed,
  kThreads,
  kPath,
  kFileTime,
  kDirectoryOrder,
  kLocale,
  kEnvironment,
  kCpuCount,
  kCpuModel,
  kMemorySize,
  kInode,
  kLeftovers,
  kHistory,
  kHeap,
  // The order in which a pass meets basic blocks. It is the same in every run of a check, and so is
  // never the cause of a difference. Only experiments vary it.
  kBlockOrder,
};
inline constexpr size_t kDimensionCount = static_cast<size_t>(Dimension::kBlockOrder) + 1;

using Dimensions = std::set<Dimension>;
const Dimensions& AllDimensions();

// The dimension's name in `--vary`, such as "hash-seed".
std::string_view NameOf(Dimension dimension);

// All words that ParseDimensions accepts: the classes, such as "run", and then the dimensions.
std::vector<std::string_view> DimensionWords();

// Parses a list such as "all,-path". One that starts with a subtraction starts from `initial`.
absl::StatusOr<Dimensions> ParseDimensions(std::string_view list, const Dimensions& initial);

// Whether the dimension differs between two runs on one machine, and so is in the class `run`.
bool DiffersBetweenRuns(Dimension dimension);

// Mixed with a check's seed, this number gives the dimension's values. It never changes, so that a
// stored seed keeps its meaning.
uint64_t StreamOf(Dimension dimension);

// Which addresses an output follows, if its cause is the dimension `heap`.
enum class Address : uint8_t { kHeap = 1, kStack, kLibraries, kLeftToSystem, kExecutable };

}  // namespace lockstep::engine
