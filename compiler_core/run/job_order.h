#pragma once

// Decides which processes of a run have to take turns, for the dimension `threads`.
//
// Order matters only between jobs that race (races.h). So a check begins with the jobs of make,
// ninja, xargs and shells running freely. If such a run has no race, every order would have given
// its files, and it counts. Otherwise the raced files are added to the order, and the run is made
// again: a process now waits for its turn before it touches one of them, and all else stays free.
// The children of other programs always take turns among themselves, since their parent may use the
// order in which they end.
//
// Where a race cannot be ordered at a file, whole jobs take turns: first those of shells and xargs,
// and then all. All jobs also take turns if that costs next to nothing, which is the stronger test
// and makes even the process ids repeatable.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "compiler_core/run/control.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

struct JobOrder {
  // Whose children start without waiting for a turn.
  enum class Freedom : uint8_t { kNone, kBuildTools, kAllRunners };

  // The names of those programs, separated by spaces.
  std::string_view JobRunners() const;

  // Adds what a run that was made under the order `used` has shown. Returns whether that run has to
  // be made again, because some race in it was left to chance.
  bool Learn(const JobOrder& used, const RunRecord& run);

  Freedom freedom = Freedom::kNone;
  // Keeps jobs free even where taking turns would be cheap, to repeat a run in which they were.
  bool stays_free = false;
  // The last components of paths at which every process waits for its turn.
  std::set<std::string> contested;
  // Those at which writers, and those at which all users, wait until no other job can go on, in a
  // run with the descending order. That shows whether a later job would start without them.
  std::set<std::string> delayed_changes;
  std::set<std::string> delayed_uses;
  // How often a run has been made again for further files.
  int lessons = 0;
};

}  // namespace lockstep::engine
