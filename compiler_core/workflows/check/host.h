#pragma once

#include "compiler_core/run/runner.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// Fills in `host` and `toolchain`. `variables` is the command's environment.
void RecordHost(const Variables& variables, const RunRecord& run, v1::Check& check);

// Fills in `inputs`.
void RecordInputs(const RunTrace& trace, v1::Check& check);

}  // namespace lockstep::engine
