#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

// Starts the first of the request's `repeats` under a debugger, on this process's terminal, and
// returns the debugger's exit code. `debugger` is for a shell, such as "gdb -q" or "strace -f".
absl::StatusOr<int> DebugRun(const v1::CheckRequest& request, const std::string& debugger);

}  // namespace lockstep
