#pragma once

#include <array>
#include <string>
#include <vector>

namespace lockstep {

// A unit as a finding lists it.
struct UnitId {
  auto operator<=>(const UnitId&) const = default;

  std::string name;
  // Only a program has one. No two variants have the same text.
  std::string variant;
  std::string test;
};

// The stage at fault, and what there is to show of it.
struct Blame {
  UnitId unit;
  std::string tool;
  std::string stage;
  std::string detail;
  // What the stage took and gave in two runs, where that is known. Either all of `after` or none.
  std::array<std::string, 2> before;
  std::array<std::string, 2> after;
  // `after` is IR, and not the content of a file.
  bool is_ir = false;
  // What the difference means for the compiler's cache.
  std::string remark;
};

}  // namespace lockstep
