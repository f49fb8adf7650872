#pragma once

// Finds the gaps (model/gap.h) in a check's finished runs: work that was done out of Lockstep's
// sight or was not finished, and results that were not compared. Each gap says whether it could
// hide a difference in an output, and only those that could keep a check from passing. Work that
// the runs skipped, because of a cache or an up-to-date build, is found by compiler_core/redo.

#include <span>
#include <string>
#include <vector>

#include "compiler_core/judge/outputs.h"
#include "compiler_core/model/gap.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

std::vector<Gap> FindGaps(const OutputRules& rules, std::span<const Run> runs,
                          const std::set<std::string>& excused_tests);

// The addresses that the run connected to and did not serve itself, other than system services.
std::set<std::string> OutsideCalls(const RunTrace& trace);

}  // namespace lockstep::engine
