#pragma once

#include <string>
#include <vector>

#include "compiler_core/run/control.h"
#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// Enters a mount namespace, by way of a user namespace if need be, and builds the plan's view.
// Every real file is first made read-only, so a write that no mount of the plan catches fails.
// Returns what its overlays' devices are to be shown as.
std::vector<DeviceAlias> EnterPrivateView(const Plan& plan, const std::string& run_folder);

}  // namespace lockstep::engine::supervisor
