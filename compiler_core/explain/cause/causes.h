#pragma once

// Finds the dimensions that an output follows. The search walks from one set of conditions to
// another, a dimension at a time, and bisects to the steps at which the output changes.
//
// Such a step is only a suspect. It may be chance, or the dimension may merely disturb the real
// cause: a longer locale name moves the stack, another path moves the heap, and another order of
// jobs hands out other process ids. A suspect is named only once each of those is ruled out.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

struct Cause {
  // Empty if the outcome differs for a reason that is not under control.
  std::optional<Dimension> dimension;
  // Two runs with different outcomes, whose conditions differ in nothing else.
  std::array<Run, 2> runs;
  std::string evidence;
};

// Finds by experiment every dimension that the subject's outcome follows. `witnesses` are the
// conditions of two runs that differed, and `controlled` the nearest ones that can be repeated.
// Empty if no rerun shows a difference.
absl::StatusOr<std::vector<Cause>> FindCauses(Lab& lab, const Subject& subject,
                                              const std::array<Conditions, 2>& witnesses,
                                              const std::array<Conditions, 2>& controlled);

}  // namespace lockstep::engine::explain
