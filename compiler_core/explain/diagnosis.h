#pragma once

#include <array>
#include <string>

#include "compiler_core/explain/causes.h"
#include "compiler_core/explain/finding.h"
#include "compiler_core/explain/origins.h"
#include "compiler_core/explain/sites.h"

namespace lockstep {

struct Diagnosis {
  Finding finding;
  GuiltySites guilty;
};

// Finds the source line, the stage and the remedy for one origin of the cause's two runs.
absl::StatusOr<Diagnosis> Diagnose(Lab& lab, const Subject& subject, const Cause& cause,
                                   const Origin& origin, std::array<int, 2> witnesses,
                                   const std::string& directory);

}  // namespace lockstep
