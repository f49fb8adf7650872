#pragma once

// Finds what changed in a unit from one check to another, as between two commits or compilers.
//
// A unit may also differ between the runs of one check, and that must not be taken for a change. So
// each subject (a function, or the module) is compared only up to the step at which it begins to
// vary within either check. If the checks agree that far, the place where it begins to vary is
// reported as nondeterministic. The lists of passes are compared too, for those that were added,
// dropped or moved.

#include <array>
#include <optional>
#include <vector>

#include "proto/check.pb.h"

namespace lockstep::engine {

// `sides` has, for each check, the unit from each of its distinct traces; neither may be empty.
// Returns nothing if the unit is the same in all.
std::optional<v1::Comparison::Unit> ChangesOfUnit(
    const std::array<std::vector<const v1::Unit*>, 2>& sides);

}  // namespace lockstep::engine
