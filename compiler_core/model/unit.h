#pragma once

#include <compare>
#include <string>

namespace lockstep::engine {

// A unit as a finding lists it.
struct UnitId {
  auto operator<=>(const UnitId&) const = default;

  std::string name;
  // Only a program has one. No two variants have the same text.
  std::string variant;
  std::string test;
};

}  // namespace lockstep::engine
