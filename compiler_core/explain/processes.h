#pragma once

// The general way to explain a difference, which needs no help from a probe: rerun the command, or
// one unit of it, and change the conditions around it. processes.cc describes the algorithm. If
// either function returns an error, `findings` keeps what was found before.

#include <vector>

#include "compiler_core/explain/explainer.h"

namespace lockstep::engine::explain {

// Explains the outputs that differ between successful runs.
absl::Status ExplainProcesses(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings);

// Explains why the command fails in some runs and succeeds in others. Does nothing if it does not.
absl::Status ExplainSplit(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings);

}  // namespace lockstep::engine::explain
