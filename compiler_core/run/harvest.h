#pragma once

#include <string>

#include "absl/status/status.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// Adds what lies at `location`, a file or a whole layer, to the record as `path`.
absl::Status Harvest(const std::string& location, const std::string& path,
                     const TemporaryNames& names, RunRecord& record);

// Drops the files that the run opened or touched but left as they were. They compare equal whatever
// the compiler does. What was `hidden` from the run has been made anew, and so stays.
void DropUnchanged(const TemporaryNames& names, const std::set<std::string>& hidden,
                   RunRecord& record);

// Enters standard output into the trace, as a file named "-".
void TraceStandardOutput(RunTrace& trace);

// Gives the trace's last version of each file the digest of what the run left.
void LinkSurvivors(RunRecord& record);

}  // namespace lockstep::engine
