#pragma once

// Finds the files that have to be hidden from a check's runs for the command to do all its work.
//
// The search starts from one successful run. The older files that this run used, and that may have
// spared it work, are suspects. Each suspect is hidden from a trial run. If the command then makes
// the files again, they were its own results, and they stay hidden from all the check's runs. If
// the command fails, downloads something or goes on without them, some of the files are inputs. The
// suspect is then divided, and its parts are tried. A trial that redid work may have used further
// files, such as a second level of cache, so its own suspects join the search.
//
// What looks like a cache may be the user's settings, which the command would replace with
// defaults, and a build may be configured otherwise than before. So before the search hides
// anything but a build's targets, it has the runs compared as they stand. If they already differ,
// it hides nothing more.
//
// Nothing is deleted: files are only hidden in the run's private view. A target or a cache that
// could not be hidden, or not be decided within the allowed trials, becomes a gap.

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
  // The request of the first run. Paths in gaps and notes are relative to its job's directory.
  RunRequest request;
  std::function<std::vector<Suspect>(const RunRecord&)> find_suspects;
  std::function<bool(const std::string& path)> can_hide;
  // Starts the check's runs over with these files hidden. `first` is a finished run that had them
  // hidden, and becomes the first run. Returns whether the new runs agree.
  std::function<absl::StatusOr<bool>(const std::set<std::string>& hidden, const Run& first)>
      restart;
  // Whether the check's time budget allows another trial.
  std::function<bool()> has_time;
  std::function<void()> before_trial = [] {};
  // Suspects that would give a gap of one of these kinds get no trial.
  std::set<Gap::Kind> allowed_gaps;
};

// `first` is a successful run of the search's request, and `agree` says whether the check's other
// initial runs gave the same outputs. If the search hides anything, it has called `restart` with
// the final set before it returns.
absl::StatusOr<ColdStart> FindColdStart(const ColdSearch& search, Run first, bool agree);

}  // namespace lockstep::engine::redo
