#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "proto/work.pb.h"
#include "server/worker/sandbox.h"

namespace lockstep::server {

// Runs a task whose files are in `scratch`/root, and passes its messages to `consume`. Any of them
// may be forged. Returns once all of the task's processes have ended, with the reason if it failed.
absl::Status RunInSandbox(const Sandbox& sandbox, v1::Task task, const std::string& scratch,
                          absl::FunctionRef<absl::Status(v1::TaskOutput)> consume,
                          const std::function<bool()>& stopped);

}  // namespace lockstep::server
