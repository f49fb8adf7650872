#pragma once

#include "compiler_core/workflows/reduce/oracle.h"

namespace lockstep::engine {

// If the stage took an SDFG, adds that to the reduction's files, with a script that runs just the
// stage on it, and a note on whether the script shows the finding. `job` shows it under the
// oracle's conditions.
absl::Status SaveSdfg(Session& session, const Job& job, const Oracle& oracle,
                      const v1::Finding& finding, Reduction& reduction);

}  // namespace lockstep::engine
