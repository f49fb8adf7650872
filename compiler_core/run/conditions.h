#pragma once

// The conditions of a run, and how a check chooses them.
//
// A dimension is one source of nondeterminism, such as the heap layout or the clock. A run has one
// number for each. In a check, a dimension is either varied, held at one value, or left to the
// system (kSystemValue). All numbers follow from the check's seed, and the clock also from the
// date, so a run can be repeated exactly.
//
// The first two runs get opposite values: one heap ascends and the other descends, listings are
// sorted and then reversed, and the clocks differ in every field of the date. Code that depends on
// an order therefore shows a difference in two runs, where random orders might agree by chance.
// Later runs get seeded shuffles. One of them leaves everything of the class `run` to the system,
// so that a check is never weaker than running the command again by hand.

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "compiler_core/model/dimension.h"
#include "compiler_core/run/control.h"

namespace lockstep::engine {

// For the class `host`, history and elapsed time, this value keeps what the caller has.
inline constexpr uint64_t kCallersValue = 1;

// A value for elapsed time is how many times slower the machine seems, or else this, for a clock
// that only moves when it is read (preload/speed.h).
inline constexpr uint64_t kCountedClock = 1000;
// With this added, the cycle counter is slowed too. Each reading then takes a signal, which a
// program may not survive. So only later runs have it, and only if the host is varied as well.
inline constexpr uint64_t kSlowCycles = 64;
constexpr bool SlowsCycles(uint64_t value) { return value / kSlowCycles == 1; }
// The values for the number of CPUs. See machine.cc for how many fewer.
inline constexpr uint64_t kFewerCpus = 2;
inline constexpr uint64_t kOneCpu = 3;
// With this value for leftovers, the command runs twice, and the second run counts.
inline constexpr uint64_t kAfterEarlierRun = 2;

// Experiments add these bits to a value for the heap, to hold some of the addresses that it moves.
inline constexpr uint64_t kStillBlocks = uint64_t{1} << 40;
inline constexpr uint64_t kStillStack = uint64_t{1} << 41;
inline constexpr uint64_t kStillLibraries = uint64_t{1} << 42;
inline constexpr uint64_t kStillExecutable = uint64_t{1} << 43;
// And these to a value for threads, to have them take turns for much longer, or log their turns.
inline constexpr uint64_t kPatientThreads = uint64_t{1} << 40;
inline constexpr uint64_t kLoggedThreads = uint64_t{1} << 41;

// The bytes with which a value for memory fills the heap and the stack. The held value gives zeros.
constexpr uint8_t HeapFill(uint64_t value) { return value - 1; }
constexpr uint8_t StackFill(uint64_t value) {
  return HeapFill(value) == 0 ? 0 : HeapFill(value) ^ 1;
}
// The value for memory that also has the stack of `program` scrubbed (preload/stack.h).
constexpr uint64_t Scrubbing(uint64_t value, std::string_view program) {
  return value | uint64_t{NumberOfProgram(program)} << 32;
}
// The value for memory that fills only the heap blocks whose tags (stack_files.h) lie below `end`.
constexpr uint64_t FillingTagsBelow(uint64_t value, uint32_t end) {
  return value % 256 | uint64_t{end + 1} << 8;
}

// Whether a value for the environment also gives another user id, home folder and kernel release.
constexpr bool IsOtherAccount(uint64_t value) { return value > kCallersValue && value % 2 == 1; }
// Whether a value for the locale asks for Turkish, in which the capital of "i" is not "I".
constexpr bool IsTurkish(uint64_t value) { return value >> 32 != 0; }

// A value for each dimension. The process id and the hash seed are used as they are. The time is in
// seconds since 1970, and the file time is the age in seconds plus one. The other values are seeds.
// The low two bits of a hash seed are also an Order (control.h), which is forced on Python's sets.
class Conditions {
 public:
  uint64_t& operator[](Dimension dimension) { return values_[static_cast<size_t>(dimension)]; }
  uint64_t operator[](Dimension dimension) const { return values_[static_cast<size_t>(dimension)]; }

  Conditions With(Dimension dimension, uint64_t value) const;
  auto operator<=>(const Conditions&) const = default;

 private:
  std::array<uint64_t, kDimensionCount> values_{};
};

// Derives every run's conditions from the check's seed.
struct ConditionSource {
  // The index of the run that leaves conditions to the system: see Unheld. In a check of three runs
  // it is the last one, and a check of two has none.
  static constexpr int kSystemRun = 3;

  // Returns conditions that can be repeated. Indexes 0 and 1 are opposite in every varied dimension
  // except leftovers and the order of blocks, which are always held here.
  Conditions Controlled(int index) const;
  // Like Controlled, but each varied dimension of the class `run` is left to the system. Such a run
  // is what running the command again by hand would give, and cannot be repeated.
  Conditions Unheld(int index) const;
  // Returns the conditions for run `index` of a check that has `run_count` runs.
  Conditions ForRun(int index, int run_count) const;
  // The value that `dimension` takes at `index` when it is varied.
  uint64_t Varied(Dimension dimension, int index) const;

  uint64_t seed = 0;
  // Conditions to repeat. The first runs use these, and those from the seed come after them.
  std::vector<Conditions> repeats;
  Dimensions varied;
  // The dimensions that are left to the system: neither varied nor held.
  Dimensions left;
  // The present time, in seconds since 1970. The runs' clocks start after the end of this day, so
  // that no input file seems to come from the future.
  int64_t now = 0;
  // Set if there is no PID namespace. A chosen id could then only be faked through getpid, so the
  // check's runs keep their real ids.
  bool real_process_ids = false;
  // Set if the caller's environment already has a hash seed, which the runs then keep.
  bool inherits_hash_seed = false;
};

}  // namespace lockstep::engine
