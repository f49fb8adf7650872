#pragma once

// A run's trace in the form that outlasts the run.

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "compiler_core/judge/program_names.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// By the index of each unit's first process.
absl::StatusOr<std::map<int, v1::Unit>> UnitsOf(const RunTrace& trace, const ProgramNames& names,
                                                const std::string& directory);

// A serialised Trace, made a unit at a time. Sorted by name, so that runs which differ only in the
// order of their jobs store one trace.
absl::StatusOr<std::string> SerializedTraceOf(const RunTrace& trace, const ProgramNames& names,
                                              const std::string& directory);

}  // namespace lockstep::engine
