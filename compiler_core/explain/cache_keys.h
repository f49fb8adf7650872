#pragma once

#include <vector>

#include "compiler_core/explain/explainer.h"

namespace lockstep::engine::explain {

// A warning for the programs of one run that have the same cache key and different code.
std::vector<Finding> FindKeyCollisions(const Evidence& evidence);

}  // namespace lockstep::engine::explain
