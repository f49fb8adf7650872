#pragma once

// Forces a repeatable order on the processes of a run, for the dimension `threads`.
//
// Each new process stops as it starts, and waits in a slot of the control block (preload/turns.h).
// The scheduler polls /proc. Once all other processes are blocked or have ended, it releases the
// waiting process that ranks first. So the jobs of `make -j` run one after another, while a
// pipeline still flows, since its first process blocks when the pipe is full.
//
// A process's rank is its parent's rank followed by a number for its place among its siblings:
// ascending, descending or shuffled, as the run's conditions say. Ranks compare lexicographically,
// so one job finishes with all its children before the next starts. With kInterleaved, the process
// that was passed over most often goes first instead, which makes jobs overlap.
//
// The scheduler must never deadlock a command that works without it. A process that keeps computing
// or sleeping may be polling for one that is held back, so it delays the others only for a limited
// time. After that the next process is released beside it.

#include <chrono>
#include <cstdint>
#include <map>
#include <vector>

#include "compiler_core/run/control.h"
#include "compiler_core/run/supervisor/process_table.h"

namespace lockstep::engine::supervisor {

// Runs on a thread of the supervisor.
class Scheduler {
 public:
  explicit Scheduler(Control& control) : control_(control) {}

  [[noreturn]] void Run();

 private:
  using Clock = std::chrono::steady_clock;
  // The positions among their siblings of a process's ancestors, and then its own. The least rank
  // goes first.
  using Rank = std::vector<uint64_t>;

  struct Known {
    Rank rank;
    uint64_t children = 0;
    // How many other processes were released while this one waited.
    int passed_over = 0;
    // How long it has been the next to go while others slept.
    Clock::duration behind_sleepers{};
  };

  // Maps each waiting process to the index of its slot.
  std::map<int, int> Waiting() const;
  // Releases one process if all others are blocked, and returns whether it did. `waited` is the
  // time since the last call.
  bool TryRelease(const std::map<int, int>& waiting, Clock::duration waited);
  const Rank& RankOf(int process, const Snapshot& snapshot);
  int Choose(const std::map<int, int>& waiting) const;
  // Whether `chosen` has to go on waiting because `process` is busy.
  bool HoldsUp(int process, const ProcessState& state, int chosen);
  // Whether `chosen` has to go on waiting because a process of another job is in a timed sleep.
  bool SleeperHoldsUp(int chosen, Clock::duration waited);

  Control& control_;
  ProcessTable table_;
  std::map<int, Known> known_;
  uint64_t roots_ = 0;
  // The state of the present wait: the process that was last seen busy, the one to release next,
  // how long the wait has lasted, and the CPU time of each busy ancestor when it was first seen.
  int blocker_ = 0;
  int chosen_ = 0;
  Clock::duration stalled_{};
  std::map<int, int64_t> cpu_at_first_sight_;
  // How long each job has held others up by sleeping.
  std::map<Rank, Clock::duration> slept_;
};

}  // namespace lockstep::engine::supervisor
