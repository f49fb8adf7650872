#pragma once

// Makes the runs that decide a check's verdict.
//
// The first runs see the user's files as they are. If those let the command skip work, because
// targets were up to date or a cache was warm, the files are hidden and the runs begin anew. Once
// two runs differ the verdict is certain, so no more are made unless the request asks for them.

#include <functional>
#include <string>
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

// For the check of a compile whose plain run is still going on. It waits for that run, and returns
// the globs of the outputs to compare.
using AwaitOutputs = std::function<absl::StatusOr<std::vector<std::string>>()>;

// With `await_outputs`, the first two runs begin at once, and the inputs of the second look older.
absl::StatusOr<Detection> Detect(const v1::CheckRequest& request, Session& session,
                                 const AwaitOutputs& await_outputs = nullptr);

}  // namespace lockstep::engine
