#pragma once

// What changed in a unit from one check to another, apart from what varies inside either.

#include <array>
#include <optional>
#include <vector>

#include "proto/check.pb.h"

namespace lockstep::engine {

// For each check: the unit as its distinct runs have it, at least once. Nothing if all are alike.
std::optional<v1::Comparison::Unit> ChangesOfUnit(
    const std::array<std::vector<const v1::Unit*>, 2>& sides);

}  // namespace lockstep::engine
