#pragma once

#include <compare>
#include <string>

namespace lockstep::engine {

// Names a unit (judge/units.h) in a way that is the same in every run. Findings list these.
struct UnitId {
  auto operator<=>(const UnitId&) const = default;

  bool is_in_process() const { return !variant.empty(); }

  // A source file, an output file or a compiled program's name.
  std::string name;
  // Set just for an in-process compile, such as "BLOCK=128 @0123abcd". Each variant has its own.
  std::string variant;
  // The test that compiled the unit, if any.
  std::string test;
};

}  // namespace lockstep::engine
