#pragma once

#include <string>

#include "compiler_core/explain/blame.h"
#include "compiler_core/run/runner.h"

namespace lockstep {

struct Failure {
  Blame blame;
  // The process that failed first-hand, and the signal that killed it, if one did.
  int process = 0;
  int signal = 0;
};

// Finds the stage in which a failed run failed.
Failure BlameFailure(const RunRecord& run, const std::string& directory);

// Where the process that failed parted from its twin in a run that succeeded, if before it failed.
void BlameEarlierPass(const RunRecord& failed, const RunRecord& succeeded, Failure& failure);

}  // namespace lockstep
