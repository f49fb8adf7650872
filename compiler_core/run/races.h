#pragma once

// Finds where the order of a run's parallel jobs can matter.
//
// A job is a child of some process, with all its descendants. Two jobs overlap if their parent
// started each before it had reaped the other. Overlapping jobs race if one changes a file that the
// other uses or looks for, if one changes a folder that the other lists, or if both write to one
// open file or pipe. A run without races gives the same files in every order of its jobs.
//
// Jobs that did not overlap may still lack a dependency: the second may only have waited for a free
// slot of `make -j2`. So a file that two such jobs used, and one changed, is an "unproven" race,
// unless the parent had nothing else to start while the first job ran, or its
// rules declare the dependency (declared_order.h).

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "compiler_core/trace/run_trace.h"

namespace lockstep::engine {

struct RunRecord;

struct Race {
  enum class Kind : uint8_t {
    kOverFile,
    // Over an open file or pipe, whose writes the preloaded library cannot hold back.
    kOverStream,
    // One of the jobs runs a program whose accesses are not seen.
    kUnseen,
    // The jobs did not overlap, and the first changed the file, or else only used it.
    kUnprovenChange,
    kUnprovenUse,
  };

  Kind kind = Kind::kOverFile;
  // As in JobActivity::Touch, or the path of the unseen program. Empty for `wait -n`.
  std::string path;
  // The folder through whose listing or existence the jobs met, if they did.
  std::string folder;
  // The process that started both jobs, and the jobs, as indexes of processes.
  int parent = kNoIndex;
  std::array<int, 2> jobs = {};
};

struct Races {
  // At most one of each kind for a path.
  std::vector<Race> races;
  // The sum of the lifetimes of the jobs that a job runner started beside another. Running them in
  // turn would take about this much longer.
  double overlap_seconds = 0;
};

// `is_bookkeeping` says whether a file is one that a tool writes for its own use.
Races FindRaces(const RunRecord& run,
                const std::function<bool(const std::string&)>& is_bookkeeping);

}  // namespace lockstep::engine
