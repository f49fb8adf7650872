#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "compiler_core/check.h"

namespace lockstep {

struct ReduceRequest {
  // With the finding's witnesses as its `repeats`, and only their targets.
  v1::CheckRequest check;
  v1::Finding finding;
  // The real path of the file to shrink. Empty: only save the SDFG that went into the stage.
  std::string input;
  absl::Duration budget = absl::InfiniteDuration();
};

struct Reduction {
  // It shows the finding under the check's own command.
  std::string input;
  // That command, with only the passes that it takes. Empty if each target has its own pipeline.
  std::vector<std::string> command;
  // As a whole explanation of that input found it. None if there was no time for one.
  std::optional<v1::Finding> finding;
  // By name: what two runs gave, or an SDFG and its script.
  std::map<std::string, std::string> files;
  std::vector<std::string> notes;
  int trials = 0;
};

inline constexpr char kSavedSdfg[] = "before.sdfg";
inline constexpr char kSavedScript[] = "reproduce.py";

// Changes none of the user's files. Once `cancelled` is set, returns the smallest so far.
absl::StatusOr<Reduction> Reduce(const ReduceRequest& request, CheckSink& sink,
                                 const std::atomic<bool>& cancelled);

}  // namespace lockstep
