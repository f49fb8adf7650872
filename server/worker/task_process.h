#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "proto/work.pb.h"
#include "server/worker/sandbox.h"

namespace lockstep::server {

// Runs a task whose files are in `scratch`/root, and passes on what it writes, all of which may be
// forged. Returns once every process of it has ended; the error says why, if it did not end well.
absl::Status RunInSandbox(const Sandbox& sandbox, v1::Task task, const std::string& scratch,
                          absl::FunctionRef<absl::Status(v1::TaskOutput)> consume,
                          const std::function<bool()>& stopped);

}  // namespace lockstep::server
