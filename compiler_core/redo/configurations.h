#pragma once

// Finds the build folders that CMake or meson configured before the run, and whose configuration
// has to be redone.
//
// A build configures its folder again whenever the project's description is newer, so what that
// step writes is the build's own work: a header with the date, or a flag with a random number.
// Redoing it costs two more runs. So it is done only for a description that asks for something
// that can vary, or runs a program.

#include <set>
#include <string>

#include "compiler_core/run/runner.h"

namespace lockstep::engine::redo {

// For each such folder, the file to hide so that the build configures again.
std::set<std::string> FindOldConfigurations(const RunRecord& run);

}  // namespace lockstep::engine::redo
