#pragma once

#include <string>

#include "compiler_core/run/runner.h"
#include "compiler_core/run/supervised.h"

namespace lockstep::engine {

// Describes a resource of this run that another run could not have used at the same time, such as a
// port. Returns "" if there is none.
std::string ExclusiveResource(const SupervisorReport& report, const RunRecord& run);

}  // namespace lockstep::engine
