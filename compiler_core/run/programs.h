#pragma once

#include "absl/status/status.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// Adds an InProcessCompile to the trace for each stage file that names a compiled program, and an
// artifact for each of the compile's results. The results are saved in the run's folder, so that
// they can be compared and shown as files are.
absl::Status AddPrograms(RunRecord& record);

// Reads a test runner's reports, and decides whether its run counts as a success although its exit
// code is not zero (RunRecord::suite_did_its_job). Call it after AddPrograms.
//
//     The exit code says    The run counts as a success if
//     no test was found     no test was reported, as in an empty shard
//     some tests failed     a test was reported as failed, and one of these holds:
//                           - the job is an experiment on chosen tests
//                           - an in-process compile gave a result, and some test passed
//                           - an in-process compile gave a result, and no compile failed
//
// So a failed assertion does not keep the compiled code from being compared. But if no test passed
// and a compile failed, the run fails, and that compile is what the check reports.
void AddTests(const Job& job, RunRecord& record);

}  // namespace lockstep::engine
