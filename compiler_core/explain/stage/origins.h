#pragma once

#include <array>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/stage/importance.h"
#include "compiler_core/judge/outputs.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine::explain {

// A place where a difference began: a process read the same in two runs and wrote something else.
struct Origin {
  // The side that has the file, and the process that wrote it there, if one was seen to.
  int side() const { return files[0] != kNoIndex ? 0 : 1; }
  bool traced() const { return files[side()] != kNoIndex; }
  bool on_both_sides() const { return files[0] != kNoIndex && files[1] != kNoIndex; }
  int author(int at) const { return runs[at]->trace.AuthorOf(files[at]); }

  std::array<Run, 2> runs;
  // What it wrote, in each run. kNoIndex where that run has no such file, or it was not seen.
  std::array<int, 2> files = {kNoIndex, kNoIndex};
  // The outputs that the difference reaches.
  std::set<std::string> outputs;
  // That of the most important of those.
  Importance importance = Importance::kByproduct;
  // The one of those that shows it best, in each run. Where one lacks it, that has no location.
  std::string shown_output;
  std::array<WrittenFile, 2> shown_files;
};

// Given a process on each side whose unit read other files in one run than in the other: whether
// that can have changed what it wrote.
using InputsMatter = std::function<bool(const std::array<Run, 2>&, std::array<int, 2>)>;

// Follows each differing output back through the files that it was made from. Gives one origin for
// each unit, the earliest first.
std::vector<Origin> FindOrigins(const std::array<Run, 2>& runs,
                                const std::array<Outputs, 2>& outputs,
                                const InputsMatter& inputs_matter = nullptr);

// The processes that feed this one through pipes, the first of them first, and then itself.
std::vector<int> PipelineTo(const RunTrace& trace, int node);

}  // namespace lockstep::engine::explain
