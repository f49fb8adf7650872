#pragma once

// Finds the targets that make and ninja left alone in a run because they were up to date.
//
// Only the build tool knows which files it can make. GNU make is asked for them
// (run/build_rules.h). ninja rebuilds every target that its log does not list, so hiding .ninja_log
// is enough to rebuild them all.

#include <set>
#include <string>
#include <vector>

#include "compiler_core/redo/suspect.h"
#include "compiler_core/run/build_rules.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine::redo {

// `run` must have been made with RunRequest::list_make_targets.
std::vector<Suspect> FindUpToDateTargets(const RunRecord& run);

// The absolute paths of the files that a make considered and has a recipe for. Its first makefile
// and what that is made from are left out, since they are the build's configuration.
std::set<std::string> TargetsOf(const BuildRules& make);

}  // namespace lockstep::engine::redo
