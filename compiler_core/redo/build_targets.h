#pragma once

// Finds the targets that make and ninja left alone in a run because they were up to date.
//
// Only the build tool knows which files it can make. As GNU make exits, the preloaded library has
// it print its database of files, which is parsed here. ninja rebuilds every target that its log
// does not list, so hiding .ninja_log is enough to rebuild them all.

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/redo/suspect.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine::redo {

// `run` must have been made with RunRequest::list_make_targets.
std::vector<Suspect> FindUpToDateTargets(const RunRecord& run);

// Reads one file of wire::kMakeFolder. Returns the absolute paths of the files that make considered
// and has a recipe for. The first makefile and what it is made from are left out, since they are
// the build's configuration.
std::set<std::string> ParseMakeTargets(std::string_view listing);

}  // namespace lockstep::engine::redo
