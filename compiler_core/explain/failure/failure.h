#pragma once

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
  // The process that failed first-hand, and the signal that killed it, if one did.
  int process = 0;
  int signal = 0;
  std::vector<std::string> rejected_lines;
};

// Finds the stage in which a failed run failed.
Failure BlameFailure(const RunRecord& run, const std::string& directory);

// The programs that died in a stage, or whose code a compiler refused, in the order of the run.
std::vector<Failure> FailedPrograms(const RunRecord& run, const std::string& directory);

// The indexes of a run that succeeded and one that failed, the lesser first.
std::optional<std::array<int, 2>> SplitBySuccess(std::span<const Run> runs);

// For two such runs. It has no cause yet.
Finding FindingForSplit(const std::array<Run, 2>& runs, std::array<int, 2> witnesses,
                        const std::string& directory);

// For a job that fails in every run, as it did in `run`. Without a lab, there are no experiments.
absl::StatusOr<Finding> ExplainFailure(const std::shared_ptr<const Job>& job, const RunRecord& run,
                                       Lab* lab);

}  // namespace lockstep::engine::explain
