#pragma once

#include <atomic>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "compiler_core/check.h"
#include "proto/compile.pb.h"

namespace lockstep {

// A compile as the user would have run it: no hooks, and nothing varied or held still.
struct PlainRun {
  // Without a verdict.
  v1::CompileResult result;
  // The artifacts as a check lists them, and any standard output as "-".
  v1::Run run;
};

// `check` is the request that will check it.
absl::StatusOr<PlainRun> RunPlainly(const v1::CompileRequest& compile,
                                    const v1::CheckRequest& check, CheckSink& sink,
                                    const std::atomic<bool>& cancelled);

}  // namespace lockstep
