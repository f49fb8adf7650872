#pragma once

// Finds where a failed run went wrong.
//
// A failure travels up the tree of processes, so the search goes down from the root, each time to
// the child whose failure made its parent fail. The stage is the one that was running in the last
// of those. A failed in-process compile takes the blame instead, unless the command seems to have
// expected it. The blame then moves to an earlier pass if that pass broke the IR (invalid_ir.h), or
// if it is where the failed run parted from one that succeeded.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

struct Failure {
  Blame blame;
  // The node that failed first, and the signal that killed it, if one did.
  int process = 0;
  int signal = 0;
  std::vector<std::string> rejected_lines;
};

// Finds the stage in which a failed run failed.
Failure BlameFailure(const RunRecord& run, const std::string& directory);

// The in-process compiles that failed in a stage, and then those whose generated code another
// compiler refused, each in the order of the run.
std::vector<Failure> FailedPrograms(const RunRecord& run, const std::string& directory);

// If some runs succeeded and some failed: 0, and the index of the first run that ended otherwise.
std::optional<std::array<int, 2>> SplitBySuccess(std::span<const Run> runs);

// A finding for two runs of which just one failed. It has no cause yet.
Finding FindingForSplit(const std::array<Run, 2>& runs, std::array<int, 2> witnesses,
                        const std::string& directory);

// Explains a job that fails in every run, as it did in `run`. If `lab` is null, no experiments are
// made, and a finding that needs some is pending.
absl::StatusOr<Finding> ExplainFailure(const std::shared_ptr<const Job>& job, const RunRecord& run,
                                       Lab* lab);

}  // namespace lockstep::engine::explain
