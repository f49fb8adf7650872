#pragma once

#include "compiler_core/run/control.h"

namespace lockstep::engine::supervisor {

// Call this after the command has ended. It gives the processes that are left, such as the far end
// of a pipe, two seconds to finish. It then reports each one that is still there and might yet
// write a file.
void AwaitStragglers(const Control& control);

}  // namespace lockstep::engine::supervisor
