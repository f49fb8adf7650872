#pragma once

// Works out whether a program that Lockstep cannot control had a hand in a run's outputs.
//
// Such a program reads the real clock, so a date that it writes is the same in all of a check's
// runs and different tomorrow. That matters only if its result reaches an output. Its own writes
// are not traced, so three things count: a file that matters and has no known writer, a file that
// its arguments name and that then changed, and its standard output if that goes to a file or a
// process that matters. A file matters if it is an output, or if a later process read it.

#include <map>
#include <string>

#include "compiler_core/judge/outputs.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// By path, the uncontrolled programs that ran, and whether the result of each may reach an output.
std::map<std::string, bool> UncontrolledPrograms(const RunRecord& run, const Outputs& outputs);

}  // namespace lockstep::engine
