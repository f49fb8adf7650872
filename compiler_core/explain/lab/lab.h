#pragma once

// Every experiment of an explanation goes through the Lab.
//
// A run under seeded conditions can be repeated, so the lab makes each distinct run once and
// answers later requests from memory. The searches can therefore ask for whatever runs they need
// without keeping track of what another search has tried. Jobs are told apart by their addresses,
// so to share runs, pass the same object.

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/judge/outputs.h"
#include "compiler_core/model/unit.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine::explain {

// A job, and those of its outputs that an experiment looks at. The "outcome" of one of its runs is
// whether the run succeeded and, if it did, the content of these outputs.
struct WatchedJob {
  // Whether the two runs have different outcomes.
  bool Differ(const Run& first, const Run& second) const;

  // The same job, watching only the outputs of these names.
  WatchedJob Only(std::set<std::string> names) const;
  // The same job, watching all its outputs but those of these names.
  WatchedJob Without(std::set<std::string> names) const;

  std::shared_ptr<const Job> job;
  std::function<Outputs(const RunRecord&)> outputs;
};

// A request for a run.
struct Trial {
  RunRequest request;
  // Equal requests share one run only if this is equal too. Give another number to really repeat
  // one.
  int repeat = 0;
};

class Lab {
 public:
  struct Experiment {
    Run run;
    std::string purpose;
  };

  // Called before each batch of new runs, with its purpose.
  using Announce = std::function<void(const std::string&)>;

  Lab(Runner& runner, ConditionSource source, Announce announce)
      : runner_(runner), source_(std::move(source)), announce_(std::move(announce)) {}

  // Adds a run that was made elsewhere, such as one of the check's own, so that trials can reuse
  // it.
  void Remember(const RunRequest& request, Run run);

  // Makes later trials run anew, because the runner has changed how it runs.
  void Forget() { runs_.clear(); }

  // Returns a run for each trial, in order. `purpose` is shown to the user, such as "confirm time".
  absl::StatusOr<std::vector<Run>> Try(std::span<const Trial> trials, const std::string& purpose);
  // One run of `job`, with no directives or change, under each of the conditions.
  absl::StatusOr<std::vector<Run>> Try(const std::shared_ptr<const Job>& job,
                                       std::span<const Conditions> conditions,
                                       const std::string& purpose, int repeat = 0);

  // Names trials that will be asked for later. Until then they fill the places that other batches
  // leave free, so that a machine with many cores makes fewer batches.
  void Expect(std::span<const Trial> trials, const std::string& purpose);

  // Returns the pair if the watched job's outputs can still be read in both runs, and otherwise
  // repeats it. The files of older experiments are dropped to save space (see
  // run/scratch_keeper.h), so read those of the result before the next experiment.
  absl::StatusOr<std::array<Run, 2>> WithFiles(const WatchedJob& watched,
                                               const std::array<Run, 2>& pair);

  // Returns `job` with every source line pinned (see sites.h). The result is the same object each
  // time, so that its runs are shared.
  std::shared_ptr<const Job> Pinned(const std::shared_ptr<const Job>& job);

  // Causes that earlier searches confirmed. A later search tries those first.
  void NoteCause(Dimension cause) { known_causes_.insert(cause); }
  const Dimensions& known_causes() const { return known_causes_; }
  // The causes that a stored check has confirmed already, by their units.
  std::map<UnitId, Dimension>& kept_causes() { return kept_causes_; }

  // Whether the user asked for a full trace, and so for searches that take very long.
  bool is_thorough() const { return is_thorough_; }
  void set_thorough(bool is_thorough) { is_thorough_ = is_thorough; }

  const ConditionSource& source() const { return source_; }
  void Hold(Dimension dimension) { source_.varied.erase(dimension); }
  int width() const { return runner_.width(); }
  const std::vector<Experiment>& experiments() const { return experiments_; }

 private:
  using Key = std::tuple<std::shared_ptr<const Job>, Conditions, int, bool, Directives, Change,
                         std::shared_ptr<const LoopTrial>>;
  static Key KeyOf(const Trial& trial);

  Runner& runner_;
  ConditionSource source_;
  const Announce announce_;
  std::map<Key, Run> runs_;
  std::map<Run, RunRequest> requests_;
  std::vector<Experiment> experiments_;
  // Each with its purpose.
  std::deque<std::pair<Trial, std::string>> expected_;
  bool is_thorough_ = false;
  Dimensions known_causes_;
  std::map<UnitId, Dimension> kept_causes_;
  std::map<std::shared_ptr<const Job>, std::shared_ptr<const Job>> pinned_jobs_;
};

}  // namespace lockstep::engine::explain
