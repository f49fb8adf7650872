#pragma once

// Finds where the differences between two runs began.
//
// One object file that differs makes every library and executable after it differ. So the search
// starts at each differing output, and goes backwards through the graph of the trace. It pairs, by
// name, the files that the output's author read in the two runs, and follows each pair that
// differs. A file none of whose inputs differ is an origin. Inputs from the same unit are compared
// without temporary names, since those are harmless until they leave the unit.
//
// Every differing output ends up in at least one origin, even if no process was seen writing it.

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

// A place where a difference began: a node read the same in two runs and wrote something else. A
// "side" is 0 or 1, and stands for one of the two runs.
struct Origin {
  // The first side that has the file.
  int side() const { return files[0] != kNoIndex ? 0 : 1; }
  // Whether some node was seen writing the file.
  bool traced() const { return files[side()] != kNoIndex; }
  bool on_both_sides() const { return files[0] != kNoIndex && files[1] != kNoIndex; }
  // Whether the artifact is a binary that differs in nothing but its debug information.
  bool only_in_debug_info() const {
    return on_both_sides() &&
           runs[0]->trace.files[files[0]].IsSameWhenStripped(runs[1]->trace.files[files[1]]);
  }
  int author(int at) const { return runs[at]->trace.AuthorOf(files[at]); }

  std::array<Run, 2> runs;
  // The artifact that the node wrote in each run. kNoIndex if that run has none, or it was not
  // traced.
  std::array<int, 2> files = {kNoIndex, kNoIndex};
  // The outputs that the difference reaches.
  std::set<std::string> outputs;
  // The importance of the most important of `outputs`.
  Importance importance = Importance::kByproduct;
  // The output that shows the difference best, and its file in each run. If a run lacks the output,
  // its file has no location.
  std::string shown_output;
  std::array<WrittenFile, 2> shown_files;
};

// Takes a node in each run whose unit read files that differ between the runs. Returns whether that
// can have changed what the unit wrote. If not, the search does not follow those files.
using InputsMatter = std::function<bool(const std::array<Run, 2>&, std::array<int, 2>)>;

// Gives one origin for each compilation, and one for each file of any other process, the earliest
// first. Without `inputs_matter`, all differing inputs are followed.
std::vector<Origin> FindOrigins(const std::array<Run, 2>& runs,
                                const std::array<Outputs, 2>& outputs,
                                const InputsMatter& inputs_matter = nullptr);

// The processes that feed the node through pipes, from the start of the pipeline, and then the
// node.
std::vector<int> PipelineTo(const RunTrace& trace, int node);

}  // namespace lockstep::engine::explain
