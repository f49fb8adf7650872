#pragma once

// Forces a repeatable order on the processes of a run, for the dimension `threads`.
//
// A process whose order matters waits in a slot of the control block (preload/turns.h), as it
// starts or before it touches a file that jobs race for. run/job_order.h decides which processes
// do. The scheduler polls /proc. Once all the waiting processes' rivals are blocked or have ended,
// it releases the one that ranks first. So jobs run one after another, while a pipeline still
// flows, since its first process blocks when the pipe is full.
//
// If no job is free, every process is a rival. Otherwise the rivals of a new process are the other
// descendants of its parent. Processes that wait at files go in waves. A wave begins when no other
// process can go on, and each of its members then waits only for the job of the one before. The
// jobs that start meanwhile run in parallel, and form the next wave. If all that wait are only
// delayed, they go together.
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
#include <optional>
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
    int parent = 0;
    uint64_t children = 0;
    // How many other processes were released while this one waited.
    int passed_over = 0;
    // How long it has been the next to go while others slept.
    Clock::duration behind_sleepers{};
  };

  struct Waiter {
    int slot = 0;
    bool at_file = false;
    // It waits at a file for a wave, but needs no order within one.
    bool is_delayed = false;
  };
  using Waiters = std::map<int, Waiter>;

  // The state of the wait for one set of rivals: the process that was last seen busy, how long the
  // wait has lasted, and the CPU time of each busy ancestor when it was first seen.
  struct Wait {
    int blocker = 0;
    Clock::duration stalled{};
    Clock::duration behind_sleepers{};
    std::map<int, int64_t> cpu_at_first_sight;
    // The wait is for the first wave, or all that wait are only delayed. It has to outlast the jobs
    // that lie between two which race.
    bool is_patient = false;
  };

  // The process that is to go next, and its rivals: all processes whose ranks begin with `scope`.
  // Before a wave, `chosen` is zero.
  struct Contest {
    Rank scope;
    int chosen = 0;
  };

  bool has_free_jobs() const { return control_.job_runners[0] != '\0'; }
  bool Interleaves() const;
  Waiters Waiting() const;
  // Reads the processes in `scope`, and ranks all new ones.
  Snapshot Scan(const Rank& scope);
  const Rank& RankOf(int process, const Snapshot& snapshot);
  // Releases each process whose turn has come, and returns whether there was any. `waited` is the
  // time since the last call.
  bool TryRelease(const Waiters& waiting, Clock::duration waited);
  // Of the processes that wait to start, one for each set of rivals.
  std::vector<Contest> ChooseAtStart(const Waiters& waiting);
  // Of those that wait at files. Empty if there are none.
  std::optional<Contest> ChooseAtFile(const Waiters& waiting);
  // Puts processes into the order of a wave.
  void Arrange(std::vector<int>& processes) const;
  bool MayGo(const Contest& contest, const Waiters& waiting, Clock::duration waited, Wait& wait);
  // Whether `chosen` has to go on waiting because `process` is busy.
  bool HoldsUp(int process, const ProcessState& state, int chosen, Wait& wait);
  // The processes in `scope` that are in a timed sleep.
  std::vector<int> Sleepers(const Rank& scope) const;
  // Whether the chosen process has to go on waiting because a rival job is in a timed sleep.
  bool SleeperHoldsUp(const Contest& contest, Clock::duration waited, Wait& wait);

  Control& control_;
  ProcessTable table_;
  std::map<int, Known> known_;
  uint64_t roots_ = 0;
  // By scope, for the processes that wait to start.
  std::map<Rank, Wait> waits_;
  // The rest of the present wave, the rank of the process that went last, and the wait for its job.
  std::vector<int> wave_;
  Rank last_at_file_;
  Wait wait_at_file_;
  // How long each job has held others up by sleeping.
  std::map<Rank, Clock::duration> slept_;
};

}  // namespace lockstep::engine::supervisor
