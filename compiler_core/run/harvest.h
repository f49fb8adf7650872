#pragma once

// Collects the files that a finished run wrote into its RunRecord, and links them to its trace.

#include <string>

#include "absl/status/status.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// Digests the file at `location`, or every file below it if it is a folder, and adds them to the
// record. `path` is the name by which the user knows `location`.
absl::Status Harvest(const std::string& location, const std::string& path,
                     const TemporaryNames& names, RunRecord& record);

// Removes from the record the files that the run opened or touched, but neither wrote anew nor
// changed. An overlay copies such files to its upper layer, and they would count as outputs that
// agree whatever the compiler does. A file that was `hidden` from the run stays, since the run must
// have made it.
void DropUnchanged(const TemporaryNames& names, const std::set<std::string>& hidden,
                   RunRecord& record);

// Enters standard output into the trace, as a file named "-".
void TraceStandardOutput(RunTrace& trace);

// For each file that still existed at the end of the run, stores its digest in the trace's last
// version of that file.
void LinkSurvivors(RunRecord& record);

}  // namespace lockstep::engine
