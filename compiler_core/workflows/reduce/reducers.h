#pragma once

// The programs that know how to shrink one language.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/variables.h"
#include "compiler_core/workflows/reduce/minimize.h"

namespace lockstep::engine {

struct Reducer {
  // As its package names it.
  std::string name;
  // Empty if it is not installed. It runs in a folder that holds the input and "./test".
  std::vector<std::string> command;
  // What "./test" ends with for a candidate that will do, and otherwise the other of 0 and 1.
  int good_exit_code = 0;
};

// `compiler` is the path of the program that takes the input, or empty. Its own reducer reads its
// IR best.
std::optional<Reducer> ReducerFor(const std::string& input_name, const std::string& compiler,
                                  const Variables& variables);

// Asks `holds` of each of its candidates, until it ends or `stopped` says so. `folder` is new.
absl::Status RunReducer(const Reducer& reducer, const std::string& folder,
                        const std::string& input_name, const std::string& content,
                        Variables variables, Holds holds, absl::FunctionRef<bool()> stopped);

}  // namespace lockstep::engine
