#pragma once

// Builds a run's private view from mounts.
//
// The supervisor enters a mount namespace, through a user namespace if it lacks the privilege. It
// first remounts every file system read-only, so a write that no mount of the plan catches fails
// instead of reaching a real file. It then applies the plan's mounts, outer ones first. An outer
// mount hides the real files that an inner one needs as its source, so descriptors of those are
// opened beforehand.

#include <string>
#include <vector>

#include "compiler_core/run/control.h"
#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// Enters the namespace and builds the view, or exits with an error. Returns the device numbers that
// the run is to see in place of those of its overlays.
std::vector<DeviceAlias> EnterPrivateView(const Plan& plan, const std::string& run_folder);

}  // namespace lockstep::engine::supervisor
