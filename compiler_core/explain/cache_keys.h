#pragma once

#include <vector>

#include "compiler_core/explain/explainer.h"

namespace lockstep::engine::explain {

// Returns a warning for the in-process compiles of one run that have the same cache key and
// different code. A warm cache would serve one of them the other's code. Makes no experiment.
std::vector<Finding> FindKeyCollisions(const Evidence& evidence);

}  // namespace lockstep::engine::explain
