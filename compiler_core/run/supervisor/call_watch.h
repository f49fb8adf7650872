#pragma once

// Watches the system calls with which a run changes files, through seccomp's notifications (Linux
// 5.5). That also shows the calls of static and Go programs, which the preloaded library misses.
//
// Read-only mounts and Landlock refuse writes silently, and a command that went without a write has
// not done its work. So the supervisor reports each path, and the runner decides whether the view
// refused the call. Under Landlock the supervisor also refuses the call itself, which covers the
// changes that Landlock does not know. It reports fixed ports too, on which runs would collide.

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// Watches this thread and its future children as `plan.watch` says, from a thread of its own. Does
// nothing if the kernel is too old, or if an outer supervisor is already watching.
void WatchCalls(const Plan& plan);

}  // namespace lockstep::engine::supervisor
