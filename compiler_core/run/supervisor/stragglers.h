#pragma once

#include "compiler_core/run/control.h"

namespace lockstep::engine::supervisor {

// Comes after the command has ended. Gives the processes that it left behind, such as the far end
// of a pipe, two seconds to finish. Reports each that is then still there and may yet write a file.
void AwaitStragglers(const Control& control);

}  // namespace lockstep::engine::supervisor
