#pragma once

#include <span>
#include <vector>

#include "compiler_core/workflows/targets/across.h"

namespace lockstep::engine {

// Adds one target's findings to the check of all. Its runs begin at `first_run` there.
void AddFindings(const v1::Check& own, const std::string& target, int first_run, v1::Check& whole);

// Adds the results to `outline`, with the findings across them, and gives the verdict.
v1::Check MergeTargets(v1::Check outline, std::span<const TargetResult> results,
                       std::vector<v1::Finding> across);

}  // namespace lockstep::engine
