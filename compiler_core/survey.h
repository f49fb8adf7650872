#pragma once

#include <span>
#include <string>
#include <vector>

namespace lockstep {

// One thing that this machine can or cannot do.
struct Ability {
  // Such as "Vary".
  std::string topic;
  std::string name;
  bool present = false;
  // How, or else how to get it.
  std::string words;
};

// The name of the first ability, if no check can run.
inline constexpr char kAnyRun[] = "any run";

// Finds out by trying, as a check in `directory` would.
std::vector<Ability> SurveyMachine(const std::string& directory,
                                   std::span<const std::string> environment);

}  // namespace lockstep
