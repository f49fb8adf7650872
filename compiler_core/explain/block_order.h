#pragma once

// Looks for latent defects: passes whose result depends on the order in which they meet basic
// blocks. That order is the same in all of a check's runs, so such a pass gives only a warning. A
// pass is reported if another order changed its result in two runs with different conditions.

#include <memory>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

struct LatentPasses {
  std::vector<Finding> findings;
  // Sentences for the user on what was tried, and on what could not be.
  std::vector<std::string> notes;
};

// The probe tries the other orders on copies of the compiler, so each pass gets its usual input.
absl::StatusOr<LatentPasses> FindLatentPasses(const std::shared_ptr<const Job>& job, Lab& lab);

}  // namespace lockstep::engine::explain
