#pragma once

// Compares the traces of a check's runs, unit by unit. This gives the report its counts of units
// and stages, and finds IR that differed on the way, which becomes a warning if the outputs agree.

#include <array>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/judge/outputs.h"
#include "compiler_core/run/runner.h"
#include "compiler_core/trace/divergence.h"

namespace lockstep::engine {

// What comparing the traces of a check's runs showed.
struct Tally {
  // A unit whose IR differed between two runs.
  struct Noise {
    std::string unit;
    std::string tool;
    Divergence divergence;
    // Indexes of two runs.
    std::array<int, 2> runs = {};
  };

  // The number of units that all runs had, and of their stages that have digests in all runs.
  size_t units = 0;
  size_t stages = 0;
  // Compilations whose passes a probe left untraced in some run, as that would have been slow.
  size_t untraced = 0;
  // The units in which IR differed, each at its first difference.
  std::vector<Noise> noise;
};

// Compares the successful runs. Units are named relative to `directory`.
absl::StatusOr<Tally> TallyRuns(std::span<const Run> runs, const OutputRules& rules,
                                const std::string& directory);

}  // namespace lockstep::engine
