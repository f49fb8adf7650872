#pragma once

// Makes the runs that decide a check's verdict.
//
// The first runs see the user's files as they are. If those let the command skip work, because
// targets were up to date or a cache was warm, the files are hidden and the runs begin anew.

#include <vector>

#include "compiler_core/judge/observe.h"
#include "compiler_core/model/gap.h"
#include "compiler_core/workflows/common/session.h"

namespace lockstep::engine {

struct Detection {
  // At least two runs, and no more than fit the budget.
  std::vector<Run> runs;
  // The work that the runs did not redo.
  std::vector<Gap> gaps;
};

absl::StatusOr<Detection> Detect(const v1::CheckRequest& request, Session& session);

}  // namespace lockstep::engine
