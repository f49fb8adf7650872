#pragma once

#include <string>

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::supervisor {

// Enters a mount namespace, by way of a user namespace if need be, and builds the plan's view.
void EnterPrivateView(const Plan& plan, const std::string& run_folder);

}  // namespace lockstep::supervisor
