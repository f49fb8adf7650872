#pragma once

namespace lockstep::engine::preload {

// Where there is no PID namespace, gives this process its seeded id. A forked child keeps its real
// one, which its parent knows it by.
void ClaimProcessId();

// What getpid answers.
int ShownProcessId();

}  // namespace lockstep::engine::preload
