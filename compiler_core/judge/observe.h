#pragma once

// Turns finished runs into the plain values that the judge decides on.

#include <span>
#include <string>
#include <vector>

#include "compiler_core/judge/judge.h"
#include "compiler_core/judge/outputs.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// Whether all runs fail, or all succeed with the same outputs.
bool AllAgree(const OutputRules& rules, std::span<const Run> runs);

// The runs' artifacts and gaps, and the summary to give if they have no output. The caller adds
// what only it knows: the allowed gaps, unfinished suites and warnings.
// `excused_tests` may fail without leaving a gap.
Facts GatherFacts(const OutputRules& rules, std::span<const Run> runs,
                  const std::set<std::string>& excused_tests = {});

}  // namespace lockstep::engine
