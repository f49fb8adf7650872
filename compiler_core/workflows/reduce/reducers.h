#pragma once

// Runs an external reducer, such as llvm-reduce or cvise, which a probe names in a [[reducer]].
//
// Such a program calls a test script for each candidate. Only this process can judge a candidate,
// so the script copies it into a new folder, sends that folder's name through a named pipe and
// waits for its exit code on another. RunReducer answers these questions one at a time.

#include <string>

#include "absl/status/status.h"
#include "base/variables.h"
#include "catalog/manifest.h"
#include "compiler_core/workflows/reduce/minimize.h"

namespace lockstep::engine {

// The first of the probes' reducers that takes the file, or null.
const Manifest::Reducer* ReducerFor(const std::string& input_name);

// Runs the reducer on `content` in the new `folder`, and asks `holds` about each candidate, until
// the reducer ends or `stopped` returns true. `compiler` is the path of the program that takes the
// input, or empty. A reducer in the same folder is preferred, since it reads the same version of
// IR.
absl::Status RunReducer(const Manifest::Reducer& reducer, const std::string& compiler,
                        const std::string& folder, const std::string& input_name,
                        const std::string& content, Variables variables, Holds holds,
                        absl::FunctionRef<bool()> stopped);

}  // namespace lockstep::engine
