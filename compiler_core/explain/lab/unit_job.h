#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

// A part of the command that can be run by itself.
struct UnitJob {
  // The job of one side, with the files at `paths` as its outputs.
  WatchedJob AsWatchedJob(int side, const std::string& directory,
                          std::vector<std::string> paths) const;

  // With the inputs that each of the two runs gave it.
  std::array<std::shared_ptr<const Job>, 2> jobs;
  // The files that it left in the first run.
  std::vector<std::string> written;
};

// The same command, but running only these of its pytest tests, in this order.
std::shared_ptr<const Job> JobOfTests(const Job& suite, std::span<const std::string> tests);

// The smallest job around a process that both runs started in the same way and that takes nothing
// but files from the rest. Empty if that is the whole command. `whole` is the command.
std::optional<UnitJob> IsolateUnit(const Job& whole, const std::array<Run, 2>& runs,
                                   std::array<int, 2> processes);

}  // namespace lockstep::engine::explain
