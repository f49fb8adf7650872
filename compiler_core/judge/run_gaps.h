#pragma once

// Finds the gaps in a check's finished runs: work that was done out of Lockstep's sight or was not
// finished, and results that were not compared. Work that the runs did not redo is the matter of
// compiler_core/redo.

#include <span>
#include <string>
#include <vector>

#include "compiler_core/judge/outputs.h"
#include "compiler_core/model/gap.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

std::vector<Gap> FindGaps(const OutputRules& rules, std::span<const Run> runs);

// The addresses that the run called and did not serve itself, but for the system's own services.
std::set<std::string> OutsideCalls(const RunTrace& trace);

}  // namespace lockstep::engine
