#include "compiler_core/run/supervisor/scheduler.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

namespace lockstep::engine::supervisor {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// How long a process may compute, and a job may sleep, before the next job is released beside it.
constexpr int64_t kJobCpuMilliseconds = 5000;
constexpr auto kJobSleep = 250ms;
// How long a parent may go on computing while its child waits.
constexpr int64_t kAncestorCpuMilliseconds = 250;
// After this long the next process is released in any case, as when another is stuck in the kernel.
constexpr auto kLongestStall = 30s;
// A process that has been passed over this often goes first, so that it cannot starve.
constexpr int kMostPassedOver = 2000;

constexpr long kShortestPoll = 40'000;  // Nanoseconds.
constexpr long kLongestPoll = 4'000'000;

void Release(std::atomic<int32_t>& slot) {
  slot = 0;
  syscall(SYS_futex, &slot, FUTEX_WAKE, INT_MAX);
}

bool IsPrefix(const std::vector<uint64_t>& prefix, const std::vector<uint64_t>& whole) {
  return std::ranges::mismatch(prefix, whole).in1 == prefix.end();
}

}  // namespace

void Scheduler::Run() {
  long poll = kShortestPoll;
  for (Clock::time_point last = Clock::now();;) {
    const int32_t rung = control_.doorbell;
    const std::map<int, int> waiting = Waiting();
    const Clock::time_point now = Clock::now();
    if (!waiting.empty() && TryRelease(waiting, now - last)) poll = kShortestPoll;
    last = now;

    const timespec limit{0, poll};
    const bool idle = Waiting().empty();
    syscall(SYS_futex, &control_.doorbell, FUTEX_WAIT, rung, idle ? nullptr : &limit);
    poll = control_.doorbell != rung ? kShortestPoll : std::min(poll + poll / 2, kLongestPoll);
    if (idle) last = Clock::now();
  }
}

std::map<int, int> Scheduler::Waiting() const {
  std::map<int, int> slots;
  for (int slot = 0; slot < Control::kSlots; ++slot) {
    if (const int process = control_.waiting[slot]; process != 0) slots[process] = slot;
  }
  return slots;
}

bool Scheduler::TryRelease(const std::map<int, int>& waiting, Clock::duration waited) {
  stalled_ += waited;
  const bool patient = stalled_ < kLongestStall;
  // Usually the same process is still busy, and checking it saves a scan of all.
  if (ProcessState state; patient && blocker_ != 0 && !waiting.contains(blocker_) &&
                          ProcessTable::Read(blocker_, state) &&
                          HoldsUp(blocker_, state, chosen_)) {
    return false;
  }
  blocker_ = 0;

  const Snapshot snapshot = table_.Scan();
  for (const auto& [process, slot] : waiting) {
    ProcessState state;
    if (snapshot.contains(process) ? !snapshot.at(process).ended
                                   : ProcessTable::Read(process, state)) {
      continue;
    }
    // The process was killed while it waited, or is in a PID namespace of its own, where its id
    // means nothing to the supervisor. Free its slot.
    Release(control_.waiting[slot]);
    return false;
  }
  std::erase_if(known_, [&](const auto& entry) { return !snapshot.contains(entry.first); });
  // Ids rise with age, so siblings are numbered in the order they were made.
  for (const auto& [process, state] : snapshot) RankOf(process, snapshot);
  chosen_ = Choose(waiting);

  if (patient) {
    // A scan is not atomic: a process that is read late can wake one that was read early, and then
    // block. So require three scans that agree.
    for (const Snapshot& scan : {snapshot, table_.Scan(), table_.Scan()}) {
      if (scan.size() != snapshot.size()) return false;
      for (const auto& [process, state] : scan) {
        if (waiting.contains(process)) continue;
        if (!snapshot.contains(process) || state.ended != snapshot.at(process).ended) return false;
        if (!state.busy && state.faults != snapshot.at(process).faults) return false;
        if (HoldsUp(process, state, chosen_)) {
          blocker_ = process;
          return false;
        }
      }
    }
    if (Waiting() != waiting || SleeperHoldsUp(chosen_, waited)) return false;
  }

  for (const auto& [process, slot] : waiting) {
    if (known_.contains(process)) ++known_[process].passed_over;
  }
  if (known_.contains(chosen_)) known_[chosen_].passed_over = 0;
  stalled_ = {};
  cpu_at_first_sight_.clear();
  Release(control_.waiting[waiting.at(chosen_)]);
  return true;
}

const Scheduler::Rank& Scheduler::RankOf(int process, const Snapshot& snapshot) {
  if (const auto found = known_.find(process); found != known_.end()) return found->second.rank;
  const int parent = snapshot.at(process).parent;
  Rank rank = snapshot.contains(parent) ? RankOf(parent, snapshot) : Rank();
  const uint64_t index = snapshot.contains(parent) ? known_[parent].children++ : roots_++;
  switch (OrderOf(control_.threads)) {
    case Order::kDescending:
      rank.push_back(~index);
      break;
    case Order::kShuffled:
      rank.push_back(Mix(Mix(control_.threads, rank.empty() ? 0 : rank.back()), index));
      break;
    default:
      rank.push_back(index);
  }
  return (known_[process] = {.rank = std::move(rank)}).rank;
}

int Scheduler::Choose(const std::map<int, int>& waiting) const {
  const bool interleaved =
      OrderOf(control_.threads) == Order::kShuffled && (control_.threads & kInterleaved) != 0;
  const auto precedence = [&](const std::pair<const int, int>& entry) {
    const auto found = known_.find(entry.first);
    if (found == known_.end()) return std::pair(INT_MIN, Rank());
    const int waited = found->second.passed_over;
    return std::pair(interleaved || waited >= kMostPassedOver ? -waited : 0, found->second.rank);
  };
  return std::ranges::min_element(waiting, {}, precedence)->first;
}

bool Scheduler::HoldsUp(int process, const ProcessState& state, int chosen) {
  if (!state.busy) return false;
  if (!known_.contains(process) || !known_.contains(chosen) ||
      !IsPrefix(known_[process].rank, known_[chosen].rank)) {
    return state.cpu_milliseconds < kJobCpuMilliseconds;
  }
  const int64_t first = cpu_at_first_sight_.emplace(process, state.cpu_milliseconds).first->second;
  return state.cpu_milliseconds - first < kAncestorCpuMilliseconds;
}

bool Scheduler::SleeperHoldsUp(int chosen, Clock::duration waited) {
  // A loop that polls for `chosen` starts a new `sleep` each time, and each of those is a new job.
  if (!known_.contains(chosen) || known_[chosen].behind_sleepers >= kJobSleep) return false;
  const Rank& next = known_[chosen].rank;
  for (std::atomic<int32_t>& slot : control_.sleeping) {
    int32_t process = slot;
    if (process == 0) continue;
    if (!known_.contains(process)) {
      slot.compare_exchange_strong(process, 0);  // Killed in its sleep.
      continue;
    }
    // Charge the sleep to the job, which is the subtree where the sleeper's rank parts from that of
    // `chosen`. An ancestor of `chosen` that sleeps is polling for its child, and does not hold it
    // up.
    const Rank& rank = known_[process].rank;
    const auto fork = std::ranges::mismatch(rank, next).in1;
    if (fork != rank.end() && (slept_[Rank(rank.begin(), fork + 1)] += waited) < kJobSleep) {
      known_[chosen].behind_sleepers += waited;
      return true;
    }
  }
  return false;
}

}  // namespace lockstep::engine::supervisor
