#pragma once

#include <string>
#include <vector>

#include "base/variables.h"

namespace lockstep::engine {

// Extra arguments and variables for one run, such as the flags of a remedy. "{tree}" in an argument
// stands for the tree, wherever the run sees it.
struct Change {
  auto operator<=>(const Change&) const = default;

  // The base name of an executable or a compiler library, and the arguments to add to each call of
  // it.
  std::string program;
  std::vector<std::string> arguments;
  Variables variables;
};

}  // namespace lockstep::engine
