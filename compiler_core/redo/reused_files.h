#pragma once

// Picks, among the older files that a run used, those that could be a cache or the result of an
// earlier build.
//
// No rule can tell a cache from an input, so a trial run decides. The rules here only save trials,
// by leaving out what is surely an input: installed programs and environments, files that git
// tracks unless they are compiled code, and sources that a compiler or a plain tool such as `cp`
// was told to read. Fewer files are left out in a folder that is named like a cache.

#include <vector>

#include "compiler_core/redo/suspect.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine::redo {

std::vector<Suspect> FindReusedFiles(const RunRecord& run);

}  // namespace lockstep::engine::redo
