#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace lockstep::engine {

// One output of one run: a file, standard output, or the code that a compiler made in memory.
struct Artifact {
  auto operator<=>(const Artifact&) const = default;

  // Of the content, or of a link's target.
  std::string digest;
  uint64_t size = 0;
  bool is_link = false;
  bool executable = false;
  // For the code or cache key of a program that a Python or run-time compiler made: its name.
  std::string program;
};

// What one run gave, as far as the verdict depends on it.
struct Observation {
  bool succeeded = true;
  // By the name that the user sees. "-" is standard output.
  std::map<std::string, Artifact> artifacts;
};

}  // namespace lockstep::engine
