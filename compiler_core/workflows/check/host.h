#pragma once

// Records what a check ran on, so that `lockstep compare` and `lockstep replay` can later say what
// has changed.

#include "compiler_core/run/runner.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// Fills in `host` and `toolchain`. `variables` is the command's environment.
void RecordHost(const Variables& variables, const RunRecord& run, v1::Check& check);

// Fills in `inputs`: the digests of the files that processes name in their arguments, except for
// those that the run wrote.
void RecordInputs(const RunTrace& trace, v1::Check& check);

}  // namespace lockstep::engine
