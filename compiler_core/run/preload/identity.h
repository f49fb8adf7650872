#pragma once

namespace lockstep::engine::preload {

// If there is no PID namespace, gives this process the next fake id. A child that is forked without
// an exec keeps its real id, which is what fork returned to its parent.
void ClaimProcessId();

// What getpid answers.
int ShownProcessId();

}  // namespace lockstep::engine::preload
