#pragma once

#include <string>
#include <vector>

#include "compiler_core/explain/explainer.h"
#include "compiler_core/judge/tally.h"

namespace lockstep::engine {

// Returns sentences on what the runs did not vary or did not trace in full. A note never affects
// the verdict; anything that could is a gap. With `has_other_runs`, these runs are only some of
// those that will be compared.
std::vector<std::string> NotesOnRuns(const explain::Evidence& evidence, const Tally& tally,
                                     bool has_other_runs);

}  // namespace lockstep::engine
