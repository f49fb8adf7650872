#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <vector>

#include "compiler_core/run/control.h"
#include "compiler_core/run/supervisor/process_table.h"

namespace lockstep::engine::supervisor {

// Forces the order of processes. Each new one waits; once all others are blocked, the waiting one
// that the seed ranks first goes on. So parallel jobs run one after another in a repeatable order,
// while a pipeline still flows. A process that keeps sleeping or computing may be waiting for one
// that is held back, so each holds the others up only for a while.
class Scheduler {
 public:
  explicit Scheduler(Control& control) : control_(control) {}

  [[noreturn]] void Run();

 private:
  using Clock = std::chrono::steady_clock;
  // A process's rank among its siblings, after those of its ancestors. The least goes first.
  using Rank = std::vector<uint64_t>;

  struct Known {
    Rank rank;
    uint64_t children = 0;
    // While it waits: how many others went first.
    int passed_over = 0;
  };

  // The slot of each waiting process.
  std::map<int, int> Waiting() const;
  // Lets one process go on, if it is time to. `waited` has passed since the last call.
  bool TryRelease(const std::map<int, int>& waiting, Clock::duration waited);
  const Rank& RankOf(int process, const Snapshot& snapshot);
  int Choose(const std::map<int, int>& waiting) const;
  bool HoldsUp(int process, const ProcessState& state, int chosen);
  bool SleeperHoldsUp(int chosen, Clock::duration waited);

  Control& control_;
  ProcessTable table_;
  std::map<int, Known> known_;
  uint64_t roots_ = 0;
  // Since the last release: the process last seen at work, when the wait began, and the CPU time
  // that each busy ancestor had used by then.
  int blocker_ = 0;
  int chosen_ = 0;
  Clock::duration stalled_{};
  std::map<int, int64_t> cpu_at_first_sight_;
  // How long each job has held others up by sleeping.
  std::map<Rank, Clock::duration> slept_;
};

}  // namespace lockstep::engine::supervisor
