#pragma once

#include <atomic>
#include <functional>

#include "absl/status/status.h"
#include "compiler_core/check.h"
#include "proto/check.pb.h"

namespace lockstep {

// What the service runs checks with: ValidateRequest and RunCheck, or a test's script. Both are
// called from several threads at once.
struct Engine {
  std::function<absl::Status(const v1::CheckRequest&)> validate;
  std::function<v1::Check(const v1::CheckRequest&, CheckSink&, const std::atomic<bool>& cancelled)>
      run;
};

}  // namespace lockstep
