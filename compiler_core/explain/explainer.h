#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/compare/outputs.h"
#include "compiler_core/explain/finding.h"
#include "compiler_core/explain/lab.h"

namespace lockstep {

// A check whose runs have ended.
struct Evidence {
  std::shared_ptr<const Job> job;
  const OutputRules& rules;
  std::span<const Run> runs;
};

// Where the runs differ, as far as their own traces tell. Empty just if they all agree.
absl::StatusOr<std::vector<Finding>> LocateDifferences(const Evidence& evidence);

// The same with experiments, which add causes, guilty passes and remedies.
absl::StatusOr<std::vector<Finding>> ExplainDifferences(const Evidence& evidence, Lab& lab);

// For a check in which every run failed. Without a lab, there are no experiments.
absl::StatusOr<Finding> ExplainFailure(const Evidence& evidence, Lab* lab);

}  // namespace lockstep
