#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "compiler_core/model/dimension.h"
#include "compiler_core/run/control.h"

namespace lockstep::engine {

// For path, file time, locale, environment and history: as the caller has it.
inline constexpr uint64_t kCallersValue = 1;

// A value for each dimension. Process id and hash seed are themselves, time is seconds since 1970,
// file time is one more than the age in seconds; the others are seeds. The low bits of a hash seed
// are also an Order, for Python's sets.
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
  // The index of a check's run that holds nothing still: see Unheld.
  static constexpr int kSystemRun = 3;

  // Conditions that can be repeated. Indexes 0 and 1 are opposite in every varied dimension but
  // the order of blocks.
  Conditions Controlled(int index) const;
  // The same, but each varied dimension of the class `run` is left to the system. Such a run is
  // what running the command again by hand would give, and cannot be repeated.
  Conditions Unheld(int index) const;
  // What run `index` of a check gets. The system chooses some of it.
  Conditions ForRun(int index, int run_count) const;
  // The value that `dimension` takes at `index` when it is varied.
  uint64_t Varied(Dimension dimension, int index) const;

  uint64_t seed = 0;
  // The first runs take these, and the seed's own come after them.
  std::vector<Conditions> repeats;
  Dimensions varied;
  // Neither varied nor held still.
  Dimensions left;
  // Seconds since 1970. Clocks start after the end of this day, so that no input lies in the
  // future.
  int64_t now = 0;
  // Without a PID namespace a chosen id is only pretended, so the runs take their real ones.
  bool real_process_ids = false;
  // The caller has set one, so the runs get none of ours.
  bool inherits_hash_seed = false;
};

}  // namespace lockstep::engine
