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

  // The rest is for writing the change into a build: see v1::Change. `patterns` are `arguments`,
  // with "{output}" in place of the name of one call's source.
  std::string called;
  std::vector<std::string> patterns;
  std::string cmake;
};

}  // namespace lockstep::engine
