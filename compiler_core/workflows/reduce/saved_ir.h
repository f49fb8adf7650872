#pragma once

// Makes a reproducer for one stage of a compiler that runs inside a Python process.
//
// A stage may be called many times, so a first pair of runs reports the IR's digest before and
// after each call. A second run asks the probe to save the call at fault. The probe writes two
// files into the run's folder: the IR as "before" with any extension, and kSavedScript, which runs
// only that stage on it and writes the result to "after.txt" beside itself. Last, the script is run
// by itself to see whether it shows the finding.

#include "compiler_core/workflows/reduce/oracle.h"

namespace lockstep::engine {

// If the probe can save the stage's input, adds that and the script to the reduction, with a note
// on whether the script shows the finding. `job` must show it under the oracle's conditions.
absl::Status SaveIr(Session& session, const Job& job, const Oracle& oracle,
                    const v1::Finding& finding, Reduction& reduction);

}  // namespace lockstep::engine
