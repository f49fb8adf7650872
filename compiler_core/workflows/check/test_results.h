#pragma once

#include "compiler_core/explain/explainer.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// Counts a suite's tests, and lists those that failed.
void RecordTests(const explain::Evidence& evidence, v1::Check& check);

// For the first few failed tests in which a compile failed, finds the stage that made the IR
// invalid and adds it to the test's `reason`.
void ExplainFailedTests(const explain::Evidence& evidence, explain::Lab& lab, v1::Check& check);

}  // namespace lockstep::engine
