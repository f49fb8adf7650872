#pragma once

// Checks one command for at most one target. These are the steps:
//
// 1. Detect (detection.h) makes the runs, and hides whatever let the command skip its work.
// 2. The runs are recorded in the check's message (common/recorder.h).
// 3. Judge (judge/judge.h) gives the verdict from the runs and their gaps.
// 4. If the runs differ or all fail, the verdict is stored with findings that are still pending,
//    because explaining can take long or be interrupted. Experiments (explain/) then replace those
//    findings. If the runs agree, the check looks for warnings instead.
//
// ExplainOnce makes the experiments of step 4 later, for a stored check.

#include <functional>

#include "compiler_core/explain/explainer.h"
#include "compiler_core/workflows/check/detection.h"
#include "compiler_core/workflows/common/session.h"
#include "proto/messages.h"

namespace lockstep::engine {

struct CheckOptions {
  Substitutes substitutes;
  // Called after the verdict, while the runs still have their files.
  std::function<absl::Status(const explain::Evidence&, Session&)> observe;
  // Set if the caller compares the result with a further run that holds nothing still.
  AwaitOutputs await_outputs;
};

// RunCheck and ExplainCheck (engine.h) for a request that has a command and at most one target.
v1::Check CheckOnce(const v1::CheckRequest& request, CheckSink& sink,
                    const std::atomic<bool>& cancelled, const CheckOptions& options = {});
v1::Check ExplainOnce(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                      const std::atomic<bool>& cancelled);

}  // namespace lockstep::engine
