#pragma once

// Moves the blame for a failure to the pass that first broke the IR.
//
// A compiler often crashes long after the pass that left invalid IR, or even in another process.
// The functions here find that pass with the compiler's own verifier. Those that take a Blame
// return whether they found such a pass, and if so have updated the blame.

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// The node's traces, or none if they cannot be read.
std::vector<PassTrace> TracesOf(const Node& node);

// Uses only what the run recorded, in the node `failed` or in one that its input came from.
bool BlameBreakingPass(const RunTrace& trace, int failed, const std::string& directory,
                       Blame& blame);

// Whether a compiler may have run a pass in the node `failed`, or in one that its input came from.
bool MayHaveBrokenIr(const RunTrace& trace, int failed);

// For compilers that are executables: reruns the job with their verifiers on after each pass.
absl::StatusOr<bool> BlameByVerifier(const std::shared_ptr<const Job>& job, const RunRecord& run,
                                     int failed, Lab& lab, Blame& blame);

// For in-process compiles: reruns the job, or the unit's test, with validation after each stage.
// Whatever the result, the blame gets the IR that went into its stage.
absl::StatusOr<bool> BlameInvalidIr(const std::shared_ptr<const Job>& job,
                                    const Conditions& conditions, Lab& lab, Blame& blame);

}  // namespace lockstep::engine::explain
