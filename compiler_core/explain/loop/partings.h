#pragma once

// Finds the stretches in which two logs of accesses differ.
//
// A loop that takes the same objects in another order makes the same accesses in another order. So
// a parting that begins at the first difference ends once both logs have made the same accesses,
// and go on alike. If the order also changes what the loop does, there is no such point. The
// parting then ends where a diff of the logs finds them in step again.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "compiler_core/run/loop_search.h"

namespace lockstep::engine::explain {

// Positions in the two logs.
struct Parting {
  std::array<size_t, 2> begin = {};
  // Accesses that are alike again: the first, and any later one by which the loop seems to be
  // over, since it is of an instruction that the parting does not have. Empty if there are none.
  std::vector<std::array<size_t, 2>> ends;
  // A later position in the first log that belongs to another round of the same loop.
  std::optional<size_t> later_round;
};

// The first partings, at most `most` of them.
std::vector<Parting> FindPartings(std::array<std::span<const loop::Access>, 2> logs, size_t most);

}  // namespace lockstep::engine::explain
