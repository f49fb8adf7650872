#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace lockstep::engine {

// A command of opt or of an MLIR tool, with only the passes that `holds` needs. Any other comes
// back as it is. `program` is the path of its first word.
std::vector<std::string> CutPasses(std::vector<std::string> command, const std::string& program,
                                   absl::FunctionRef<bool(const std::vector<std::string>&)> holds);

}  // namespace lockstep::engine
