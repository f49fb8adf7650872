#pragma once

#include "compiler_core/explain/explainer.h"
#include "proto/check.pb.h"

namespace lockstep {

// Counts a suite's tests, and lists those that failed.
void RecordTests(const Evidence& evidence, v1::Check& check);

}  // namespace lockstep
