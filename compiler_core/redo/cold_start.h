#pragma once

// Finds what has to be hidden from a check's runs for the command to do all its work.
//
// The search starts from one successful run. The older files that this run used, and that may have
// spared it work, are suspects. Each suspect is hidden from a trial run. If the command then makes
// the files again, they were its own results, and stay hidden from all of the check's runs. If it
// fails, downloads something or goes on without them, some of them are inputs, and the suspect is
// divided and tried again. A trial that redid work may have used further files, such as a second
// level of cache, so its own suspects join the search.
//
// What looks like a cache may be the user's settings, which the command replaces with defaults. So
// before it hides anything but a build's targets, the search has the runs compared as they stand,
// and stops hiding if they differ.
//
// Nothing is deleted: files are hidden in the run's private view. A target or a cache that could
// not be hidden or decided in the trials that are allowed becomes a gap.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/model/gap.h"
#include "compiler_core/redo/suspect.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine::redo {

struct ColdStart {
  std::set<std::string> hidden;
  std::vector<Gap> gaps;
  // What was hidden, in sentences for the report.
  std::vector<std::string> notes;
};

struct ColdSearch {
  Runner& runner;
  // What the first run was asked. Paths in gaps and notes are relative to its job's directory.
  RunRequest request;
  std::function<std::vector<Suspect>(const RunRecord&)> find_suspects;
  std::function<bool(const std::string& path)> can_hide;
  // Begins the check's runs anew with these files hidden, from a first run that had them hidden.
  // Returns whether the first runs agree.
  std::function<absl::StatusOr<bool>(const std::set<std::string>& hidden, const Run& first)>
      restart;
  // Whether the check's budget holds another trial.
  std::function<bool()> has_time;
  std::function<void()> before_trial = [] {};
  // Suspects of these kinds are reported without a trial.
  std::set<Gap::Kind> allowed_gaps;
};

// `first` is a successful run of the search's request, and `agree` says whether the check's other
// first runs gave the same. If anything is hidden in the end, `restart` has been told.
absl::StatusOr<ColdStart> FindColdStart(const ColdSearch& search, Run first, bool agree);

}  // namespace lockstep::engine::redo
