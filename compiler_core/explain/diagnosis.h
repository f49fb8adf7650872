#pragma once

#include <array>
#include <string>

#include "compiler_core/explain/causes.h"
#include "compiler_core/explain/finding.h"
#include "compiler_core/explain/origins.h"

namespace lockstep {

// Finds the source line, the stage and the remedy for one origin of the cause's two runs.
absl::StatusOr<Finding> Diagnose(Lab& lab, const Subject& subject, const Cause& cause,
                                 const Origin& origin, std::array<int, 2> witnesses,
                                 const std::string& directory);

// The same for a cause that decides whether the subject succeeds.
absl::StatusOr<Finding> DiagnoseFailure(Lab& lab, const Subject& subject, const Cause& cause,
                                        std::array<int, 2> witnesses, const std::string& directory);

}  // namespace lockstep
