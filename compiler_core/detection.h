#pragma once

#include <vector>

#include "compiler_core/session.h"

namespace lockstep {

// Makes the runs that decide the verdict: at least two, and no more than fit the budget.
absl::StatusOr<std::vector<Run>> Detect(const v1::CheckRequest& request, Session& session);

// Whether all runs fail, or all succeed with the same outputs.
bool AllAgree(const OutputRules& rules, std::span<const Run> runs);

}  // namespace lockstep
