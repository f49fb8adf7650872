#pragma once

#include <array>
#include <map>
#include <string>

#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

// Finds out whether a unit's differing inputs matter. It runs the unit twice under the same
// conditions, with the input files of each of two runs. A date in a comment of a generated header
// is harmless, and must not take the blame from the compiler that reads the header.
class Transplanter {
 public:
  Transplanter(Lab& lab, const Job& whole) : lab_(lab), whole_(whole) {}

  // An InputsMatter (origins.h). Also true where the experiment cannot be made.
  bool InputsMatter(const std::array<Run, 2>& runs, std::array<int, 2> processes);

 private:
  Lab& lab_;
  const Job& whole_;
  // The last answer for each unit.
  std::map<std::string, bool> answers_;
};

}  // namespace lockstep::engine::explain
