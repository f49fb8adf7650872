#pragma once

#include "compiler_core/explain/explainer.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// Counts a suite's tests, and lists those that failed.
void RecordTests(const explain::Evidence& evidence, v1::Check& check);

// Adds the stage that broke the IR to the first few of those in which a compile died.
void ExplainFailedTests(const explain::Evidence& evidence, explain::Lab& lab, v1::Check& check);

}  // namespace lockstep::engine
