#pragma once

#include <array>
#include <string>
#include <vector>

namespace lockstep {

// The stage at fault, and what there is to show of it.
struct Blame {
  std::string unit;
  std::string tool;
  std::string stage;
  std::string detail;
  // What the stage took and gave in two runs, where that is known. Either all of `after` or none.
  std::array<std::string, 2> before;
  std::array<std::string, 2> after;
  // `after` is IR, and not the content of a file.
  bool is_ir = false;
};

}  // namespace lockstep
