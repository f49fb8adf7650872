#pragma once

// Converts a run's trace to the form that is stored with a check (v1::Trace), so that checks can be
// compared after their runs' folders are gone. A stored unit is a flat list of stages with digests:
// each traced pass, and each artifact that one of the unit's nodes wrote.

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "compiler_core/judge/program_names.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// The stored units, by the index of each unit's root.
absl::StatusOr<std::map<int, v1::Unit>> UnitsOf(const RunTrace& trace, const ProgramNames& names,
                                                const std::string& directory);

// A serialised v1::Trace. It is built one unit at a time, to save memory. The units are sorted by
// name, so that runs which differ only in the order of their jobs store the same bytes.
absl::StatusOr<std::string> SerializedTraceOf(const RunTrace& trace, const ProgramNames& names,
                                              const std::string& directory);

}  // namespace lockstep::engine
