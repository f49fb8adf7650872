#pragma once

// Compares the ranks of one launch with each other, for --ranks. This takes no experiments, since
// the runs of such a check capture the IR after every stage.
//
// The ranks' in-process compiles are paired by program. Those of one variant are paired first, and
// the rest by name, in the order in which each rank compiled them. The ranks of each program are
// then sorted into groups that differ in at most their own numbers (rank_pair.h). The largest group
// is taken to be right, and each other group is a finding.

#include <vector>

#include "compiler_core/explain/explainer.h"
#include "compiler_core/judge/judge.h"

namespace lockstep::engine::explain {

struct RankComparison {
  RankFacts facts;
  std::vector<Finding> findings;
  std::vector<Gap> gaps;
};

// The result is that of the first successful run whose ranks differ, or else of the first one.
absl::StatusOr<RankComparison> CompareRanks(const Evidence& evidence);

}  // namespace lockstep::engine::explain
