#pragma once

#include <string>
#include <vector>

#include "compiler_core/explain/explainer.h"
#include "compiler_core/judge/tally.h"

namespace lockstep::engine {

// Sentences on what the runs did not vary or trace in full. None bears on the verdict: what does is
// a gap.
std::vector<std::string> NotesOnRuns(const explain::Evidence& evidence, const Tally& tally);

}  // namespace lockstep::engine
