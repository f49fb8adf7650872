#pragma once

// Works out whether an executable that Lockstep cannot control, such as a static one, can have
// affected a run's outputs.
//
// Such an executable reads the real clock, so a date that it writes is the same in all of a check's
// runs and different tomorrow. That matters only if its result reaches an output. Its own writes
// are not traced, so any of these counts as its result:
// - a file that matters and has no known writer;
// - a file that matters, that its arguments name, and that changed after it started;
// - its standard output, if that goes to a file that matters, directly or through pipes.
//
// A file matters if it is an output, or if some process read it.

#include <map>
#include <string>

#include "compiler_core/judge/outputs.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// By path, the uncontrolled executables that ran, and whether each one's result may reach an
// output.
std::map<std::string, bool> UncontrolledPrograms(const RunRecord& run, const Outputs& outputs);

// glibc's loader and ldconfig are static. The first only starts another program, and the second is
// how Python asks which libraries are installed.
bool IsPartOfLibc(std::string_view program);

}  // namespace lockstep::engine
