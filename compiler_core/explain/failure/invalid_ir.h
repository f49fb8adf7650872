#pragma once

// Moving the blame for a failure to the pass that first broke the IR. Each function returns whether
// it did.

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// None if they cannot be read.
std::vector<PassTrace> TracesOf(const Node& node);

// By what the run itself recorded, in the process that failed or in one that it took IR from.
bool BlameBreakingPass(const RunTrace& trace, int failed, const std::string& directory,
                       Blame& blame);

// Whether a compiler in one of those processes may have run a pass.
bool MayHaveBrokenIr(const RunTrace& trace, int failed);

// For such compilers: reruns the job with their verifiers on.
absl::StatusOr<bool> BlameByVerifier(const std::shared_ptr<const Job>& job, const RunRecord& run,
                                     int failed, Lab& lab, Blame& blame);

// For compilers inside Python: reruns the job, or the unit's test, with validation after each
// stage. Either way the blame gets the IR that went into its stage.
absl::StatusOr<bool> BlameInvalidIr(const std::shared_ptr<const Job>& job,
                                    const Conditions& conditions, Lab& lab, Blame& blame);

}  // namespace lockstep::engine::explain
