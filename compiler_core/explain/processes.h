#pragma once

// Explanations that take each process as it comes, and change the conditions around it. Both keep
// in `findings` what they found before an error.

#include <vector>

#include "compiler_core/explain/explainer.h"

namespace lockstep::engine::explain {

// For outputs that differ between successful runs.
absl::Status ExplainProcesses(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings);

// For a command that fails in some runs, if it does.
absl::Status ExplainSplit(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings);

}  // namespace lockstep::engine::explain
