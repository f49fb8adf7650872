#pragma once

// The definition of "the runs agree". The verdict and every experiment rest on this one comparison.

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>

namespace lockstep::engine {

// One output of one run: a file, standard output, or a result of an in-process compile. Two outputs
// agree just if their artifacts are equal.
struct Artifact {
  auto operator<=>(const Artifact&) const = default;

  // Of the content, or of a link's target.
  std::string digest;
  uint64_t size = 0;
  bool is_link = false;
  bool executable = false;
  // For a result of an in-process compile: the compiled program's name, which the verdict's summary
  // counts by. It is part of the artifact's name too, so it never makes two outputs differ.
  std::string program;
};

// What one run gave, as far as the verdict depends on it.
struct Observation {
  bool succeeded = true;
  // By the name that the user sees. "-" is standard output.
  std::map<std::string, Artifact> artifacts;
};

// The names of the artifacts that are not equal in all runs, or that some run lacks.
std::set<std::string> DifferingArtifacts(std::span<const Observation> runs);

// Whether all runs failed, or all succeeded and no artifact differs.
bool Agree(std::span<const Observation> runs);

}  // namespace lockstep::engine
