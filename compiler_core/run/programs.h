#pragma once

#include "absl/status/status.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// Gives each program that a process compiled inside itself a process of its own in the trace, and
// its code a file. Whatever compares or blames processes then serves programs too.
absl::Status AddPrograms(RunRecord& record);

// Reads how pytest's tests ended. Comes after AddPrograms.
void AddTests(const Job& job, RunRecord& record);

}  // namespace lockstep::engine
