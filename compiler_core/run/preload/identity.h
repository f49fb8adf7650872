#pragma once

#include <sys/utsname.h>

namespace lockstep::engine::preload {

// If there is no PID namespace, gives this process the next fake id. A child that is forked without
// an exec keeps its real id, which is what fork returned to its parent.
void ClaimProcessId();

// What getpid answers.
int ShownProcessId();

// Turns the kernel's answer to uname into the one to show.
void ShowSystem(utsname& system);

}  // namespace lockstep::engine::preload
