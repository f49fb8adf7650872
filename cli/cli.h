#pragma once

#include <span>
#include <string>

#include "cli/context.h"

namespace lockstep::cli {

// The whole program. `words` is the command line without the program's name. Returns the exit code.
int RunCommandLine(std::span<const std::string> words, const Context& context);

}  // namespace lockstep::cli
