#pragma once

#include <string>
#include <vector>

#include "base/variables.h"

namespace lockstep::engine {

// A change to try out. "{tree}" in an argument stands for the tree, wherever the run sees it.
struct Change {
  auto operator<=>(const Change&) const = default;

  // The base name of a program, and what to add to the arguments of each call of it.
  std::string program;
  std::vector<std::string> arguments;
  Variables variables;
};

}  // namespace lockstep::engine
