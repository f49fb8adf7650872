#pragma once

// Watches the system calls with which a run changes files, through seccomp's user notifications
// (Linux 5.5). This also shows the calls of static and Go programs, which the preloaded library
// misses.
//
// Read-only mounts and Landlock refuse a write without telling Lockstep, and a command that was
// refused a write has not done its work. So a seccomp filter (watched_calls.h) stops each such
// call. A thread of the supervisor reads the path from the caller's memory, resolves it, reports
// it, and lets the call go on. The runner then decides whether the view refused it.
//
// Under Landlock the supervisor also refuses the call itself, which covers the changes that
// Landlock does not handle, such as chmod. It also reports fixed ports, on which parallel runs
// would collide.

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// Installs the filter that `plan.watch` asks for on this thread and its future children, and starts
// the thread that answers it. Does nothing if the kernel is too old, or if an outer supervisor is
// already watching.
void WatchCalls(const Plan& plan);

}  // namespace lockstep::engine::supervisor
