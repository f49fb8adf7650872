#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/judge/outputs.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// A check whose runs have ended.
struct Evidence {
  std::shared_ptr<const Job> job;
  const OutputRules& rules;
  std::span<const Run> runs;
};

// Where the runs differ, as far as their own traces tell. Empty just if they all agree. The
// findings are pending.
absl::StatusOr<std::vector<Finding>> LocateDifferences(const Evidence& evidence);

// The same with experiments, which add causes, guilty passes and remedies. If those cannot go on,
// as when the budget runs out, the remaining findings are pending and say why.
absl::StatusOr<std::vector<Finding>> ExplainDifferences(const Evidence& evidence, Lab& lab);

}  // namespace lockstep::engine::explain
