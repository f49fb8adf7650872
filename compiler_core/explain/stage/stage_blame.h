#pragma once

// Names the stage at fault in an origin, at three levels of effort.
//
// The graph of processes alone gives the tool, such as ptxas inside nvcc. If a probe traced that
// tool's passes, two traces give the pass where the lasting difference began (trace/divergence.h).
// But that pass may only add noise that never reaches the output, with the real defect in a later
// pass. So further runs are sampled with other values of the cause. A pair of runs that agrees at
// the suspect pass, and still differs in its product, clears that suspect. If products differ and
// all IR agrees, the emitter is at fault.

#include <optional>
#include <span>
#include <string>

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/explain/stage/origins.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// The process at the start of a pipe that the node reads, or kNoIndex.
int FeederOf(const RunTrace& trace, int node);

// Names an origin's unit, tool and stage without reading the traces of passes.
Blame BlameProcess(const Origin& origin, const std::string& directory);

// Also names the pass, from the traces of the origin's two runs, and takes any IR that they
// captured. `traces` is empty, or has two traces of an in-process compile to take instead.
absl::StatusOr<Blame> BlamePass(const Origin& origin, const std::string& directory,
                                std::span<const PassTrace> traces = {});

// Also reruns `job` to trace it fully, to tell harmless noise from the defect, and to capture the
// IR. The origin's runs are of that job, and differ in `cause` alone if that is known.
absl::StatusOr<Blame> BlamePassByExperiment(Lab& lab, const std::shared_ptr<const Job>& job,
                                            const Origin& origin, std::optional<Dimension> cause,
                                            const std::string& directory);

}  // namespace lockstep::engine::explain
