#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

struct LatentPasses {
  std::vector<Finding> findings;
  // What was tried, and what could not be.
  std::vector<std::string> notes;
};

// Finds the passes whose answer depends on the order in which they meet basic blocks. The probe
// tries other orders on copies of the compiler, so each pass gets the input that it always does.
absl::StatusOr<LatentPasses> FindLatentPasses(const std::shared_ptr<const Job>& job, Lab& lab);

}  // namespace lockstep::engine::explain
