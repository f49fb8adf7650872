#pragma once

// Cuts a command down to the part under study, so that each experiment takes one compile or one
// test instead of a whole build. A unit is rerun with the arguments, directory and environment that
// the trace recorded, and with copies of the files that earlier steps had made for it.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

// A part of the command that can be run by itself.
struct UnitJob {
  // The job of one of the two runs, with the files at `paths` as its outputs.
  WatchedJob AsWatchedJob(int side, const std::string& directory,
                          std::vector<std::string> paths) const;

  // The unit as each of the two runs started it, with that run's input files.
  std::array<std::shared_ptr<const Job>, 2> jobs;
  // The paths of the files that the unit left in the first run.
  std::vector<std::string> written;
};

// The same command, but running only these of its tests, in this order.
std::shared_ptr<const Job> JobOfTests(const Job& suite, std::span<const std::string> tests);

// `processes` has a node of each run. Returns the smallest job around their unit that both runs
// started in the same way, and that takes nothing but files from the rest of the command `whole`.
// Empty if that job would do all of the command's work, or if the unit is an in-process compile.
std::optional<UnitJob> IsolateUnit(const Job& whole, const std::array<Run, 2>& runs,
                                   std::array<int, 2> processes);

}  // namespace lockstep::engine::explain
