#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace lockstep::engine {

// Shrinks a list of passes, such as "sroa,gvn", while the predicate holds for it.
using PipelineMinimizer = std::string (&)(std::string_view,
                                          absl::FunctionRef<bool(const std::string&)>);

// Returns a command of opt or of an MLIR tool with only those passes that `holds` needs. An option
// such as -O2 is first expanded into its passes. Any other command is returned unchanged. `program`
// is the path of the command's first word.
std::vector<std::string> CutPasses(std::vector<std::string> command, const std::string& program,
                                   PipelineMinimizer minimize,
                                   absl::FunctionRef<bool(const std::vector<std::string>&)> holds);

}  // namespace lockstep::engine
