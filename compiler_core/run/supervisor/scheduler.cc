#include "compiler_core/run/supervisor/scheduler.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>
#include <string>
#include <utility>

#include "compiler_core/run/supervisor/system.h"

namespace lockstep::engine::supervisor {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// How long a process may compute, and a job may sleep, before the next job is released beside it.
constexpr int64_t kJobCpuMilliseconds = 5000;
constexpr auto kJobSleep = 250ms;
// The limit for sleep in a patient wait, which has none for computing.
constexpr auto kPatientSleep = 3000ms;
// How long a parent may go on computing while its child waits.
constexpr int64_t kAncestorCpuMilliseconds = 250;
// After this long the next process is released in any case, as when another is stuck in the kernel.
constexpr auto kLongestStall = 30s;
// A process that has been passed over this often goes first, so that it cannot starve.
constexpr int kMostPassedOver = 2000;

constexpr long kShortestPoll = 40'000;  // Nanoseconds.
constexpr long kLongestPoll = 4'000'000;

// A scope that no rank begins with.
const std::vector<uint64_t> kNobody = {UINT64_MAX / 2};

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
    const Waiters waiting = Waiting();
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

Scheduler::Waiters Scheduler::Waiting() const {
  Waiters waiters;
  for (int slot = 0; slot < Control::kSlots; ++slot) {
    const int id = control_.waiting[slot];
    if (id != 0)
      waiters[std::abs(id) & ~Control::kDelayed] = {slot, id < 0,
                                                    (std::abs(id) & Control::kDelayed) != 0};
  }
  return waiters;
}

Snapshot Scheduler::Scan(const Rank& scope) {
  const auto is_rival = [&](int process) {
    const auto found = known_.find(process);
    return found == known_.end() || IsPrefix(scope, found->second.rank);
  };
  Snapshot snapshot = table_.Scan(is_rival);
  std::erase_if(known_, [&](const auto& entry) { return !snapshot.contains(entry.first); });
  // Ids rise with age, so siblings are numbered in the order they were made.
  for (const auto& [process, state] : snapshot) RankOf(process, snapshot);
  std::erase_if(snapshot, [&](const auto& entry) { return !is_rival(entry.first); });
  return snapshot;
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
      rank.push_back(Mix(Mix(control_.threads, rank.size()), index));
      break;
    default:
      rank.push_back(index);
  }
  return (known_[process] = {.rank = std::move(rank), .parent = parent}).rank;
}

bool Scheduler::TryRelease(const Waiters& waiting, Clock::duration waited) {
  const auto is_known = [&](const auto& entry) { return known_.contains(entry.first); };
  if (!std::ranges::all_of(waiting, is_known)) Scan(kNobody);
  // A process that is still unknown was killed while it waited, or is in a PID namespace of its
  // own, where its id means nothing to the supervisor. Free its slot.
  if (const auto lost = std::ranges::find_if_not(waiting, is_known); lost != waiting.end()) {
    Scan(kNobody);
    if (!is_known(*lost)) Release(control_.waiting[lost->second.slot]);
    return true;
  }

  const std::vector<Contest> contests = ChooseAtStart(waiting);
  const std::optional<Contest> at_file = ChooseAtFile(waiting);
  bool released = false;
  std::map<Rank, Wait> waits = std::exchange(waits_, {});
  for (const Contest& contest : contests) {
    if (Wait& wait = waits[contest.scope]; !MayGo(contest, waiting, waited, wait)) {
      waits_[contest.scope] = std::move(wait);
      continue;
    }
    for (const auto& [process, waiter] : waiting) {
      if (const auto found = known_.find(process); found != known_.end()) {
        if (IsPrefix(contest.scope, found->second.rank)) ++found->second.passed_over;
        if (process == contest.chosen) found->second.passed_over = 0;
      }
    }
    Release(control_.waiting[waiting.at(contest.chosen).slot]);
    released = true;
  }
  const auto needs_order = [](const auto& entry) {
    return entry.second.at_file && !entry.second.is_delayed;
  };
  wait_at_file_.is_patient = last_at_file_.empty() || std::ranges::none_of(waiting, needs_order);
  if (released || !at_file || !MayGo(*at_file, waiting, waited, wait_at_file_)) return released;

  if (wave_.empty()) {
    for (const auto& [process, waiter] : waiting) {
      if (waiter.at_file && !waiter.is_delayed) wave_.push_back(process);
    }
    Arrange(wave_);
  }
  if (wave_.empty()) {
    for (const auto& [process, waiter] : waiting) {
      if (waiter.is_delayed) Release(control_.waiting[waiter.slot]);
    }
    wait_at_file_ = {};
    return true;
  }
  const int chosen = at_file->chosen != 0 ? at_file->chosen : wave_.front();
  if (known_.contains(chosen)) last_at_file_ = known_[chosen].rank;
  std::erase(wave_, chosen);
  wait_at_file_ = {};
  Release(control_.waiting[waiting.at(chosen).slot]);
  return true;
}

bool Scheduler::Interleaves() const {
  return OrderOf(control_.threads) == Order::kShuffled && (control_.threads & kInterleaved) != 0;
}

std::vector<Scheduler::Contest> Scheduler::ChooseAtStart(const Waiters& waiting) {
  std::multimap<Rank, int> by_scope;
  for (const auto& [process, waiter] : waiting) {
    if (waiter.at_file) continue;
    Rank scope = has_free_jobs() ? known_[process].rank : Rank();
    // An orphan has no siblings.
    if (scope.size() > 1) scope.pop_back();
    by_scope.emplace(std::move(scope), process);
  }
  const auto precedence = [&](int process) {
    const int waited = known_[process].passed_over;
    return std::pair(Interleaves() || waited >= kMostPassedOver ? -waited : 0,
                     known_[process].rank);
  };
  // A scope sorts just before those that lie inside it, and takes their processes in.
  std::vector<Contest> contests;
  for (const auto& [scope, process] : by_scope) {
    if (contests.empty() || !IsPrefix(contests.back().scope, scope)) {
      contests.push_back({scope, process});
    } else if (precedence(process) < precedence(contests.back().chosen)) {
      contests.back().chosen = process;
    }
  }
  return contests;
}

std::optional<Scheduler::Contest> Scheduler::ChooseAtFile(const Waiters& waiting) {
  std::erase_if(wave_, [&](int process) { return !waiting.contains(process); });
  if (std::ranges::none_of(waiting, [](const auto& entry) { return entry.second.at_file; }))
    return std::nullopt;
  if (wave_.empty()) return Contest();
  // The last process's job is the subtree in which its rank parts from that of the next.
  const auto fork = std::ranges::mismatch(last_at_file_, known_[wave_.front()].rank).in1;
  const Rank job(last_at_file_.begin(), fork != last_at_file_.end() ? fork + 1 : fork);
  std::vector<int> in_job;
  for (const auto& [process, waiter] : waiting) {
    if (waiter.at_file && !waiter.is_delayed && !Interleaves() &&
        IsPrefix(job, known_[process].rank) && std::ranges::count(wave_, process) == 0)
      in_job.push_back(process);
  }
  Arrange(in_job);
  return Contest{job, in_job.empty() ? wave_.front() : in_job.front()};
}

// Free jobs start when others happen to end, so their ages differ from run to run. Their commands
// do not, and so decide first.
void Scheduler::Arrange(std::vector<int>& processes) const {
  std::map<int, std::vector<std::pair<std::string, int>>> lineages;
  for (const int process : processes) {
    for (auto at = known_.find(process); at != known_.end(); at = known_.find(at->second.parent)) {
      lineages[process].emplace(lineages[process].begin(),
                                ReadWhole("/proc/" + std::to_string(at->first) + "/cmdline"),
                                at->first);
      if (lineages[process].size() == known_.at(process).rank.size()) break;
    }
  }
  std::ranges::sort(processes,
                    [&](int first, int second) { return lineages[first] < lineages[second]; });
  if (OrderOf(control_.threads) == Order::kDescending) std::ranges::reverse(processes);
  if (OrderOf(control_.threads) != Order::kShuffled) return;
  for (size_t i = 1; i < processes.size(); ++i)
    std::swap(processes[i], processes[Mix(control_.threads, i) % (i + 1)]);
}

bool Scheduler::MayGo(const Contest& contest, const Waiters& waiting, Clock::duration waited,
                      Wait& wait) {
  if ((wait.stalled += waited) >= kLongestStall) return true;
  // Usually the same process is still busy, and checking it saves a scan of all.
  if (ProcessState state; wait.blocker != 0 && !waiting.contains(wait.blocker) &&
                          ProcessTable::Read(wait.blocker, state) &&
                          HoldsUp(wait.blocker, state, contest.chosen, wait)) {
    return false;
  }
  wait.blocker = 0;

  // A scan is not atomic: a process that is read late can wake one that was read early, and then
  // block. So require three scans that agree.
  const bool at_file = contest.chosen == 0 || waiting.at(contest.chosen).at_file;
  const std::vector<int> sleepers = Sleepers(contest.scope);
  const Snapshot first = Scan(contest.scope);
  for (int round = 0; round < 3; ++round) {
    const Snapshot scan = round == 0 ? first : Scan(contest.scope);
    if (scan.size() != first.size()) return false;
    for (const auto& [process, state] : scan) {
      if (const auto waiter = waiting.find(process); waiter != waiting.end()) {
        // A rival that has yet to start may come to the same file.
        if (at_file && !waiter->second.at_file) return false;
        continue;
      }
      if (!first.contains(process) || state.ended != first.at(process).ended) return false;
      if (!state.busy && state.faults != first.at(process).faults) return false;
      if (HoldsUp(process, state, contest.chosen, wait)) {
        wait.blocker = process;
        return false;
      }
    }
  }
  const auto is_new_rival = [&](const auto& entry) {
    return first.contains(entry.first) && !waiting.contains(entry.first);
  };
  // A rival that has woken since the scans is about to go on.
  return std::ranges::none_of(Waiting(), is_new_rival) && !SleeperHoldsUp(contest, waited, wait) &&
         (!wait.is_patient || Sleepers(contest.scope) == sleepers);
}

std::vector<int> Scheduler::Sleepers(const Rank& scope) const {
  std::vector<int> sleepers;
  for (const int process : control_.sleeping) {
    const auto found = process != 0 ? known_.find(process) : known_.end();
    if (found != known_.end() && IsPrefix(scope, found->second.rank)) sleepers.push_back(process);
  }
  return sleepers;
}

bool Scheduler::HoldsUp(int process, const ProcessState& state, int chosen, Wait& wait) {
  if (!state.busy) return false;
  if (!known_.contains(process) || !known_.contains(chosen) ||
      !IsPrefix(known_[process].rank, known_[chosen].rank)) {
    return wait.is_patient || state.cpu_milliseconds < kJobCpuMilliseconds;
  }
  const int64_t first =
      wait.cpu_at_first_sight.emplace(process, state.cpu_milliseconds).first->second;
  return state.cpu_milliseconds - first < kAncestorCpuMilliseconds;
}

bool Scheduler::SleeperHoldsUp(const Contest& contest, Clock::duration waited, Wait& wait) {
  // A loop that polls for the chosen process starts a new `sleep` each time, and each of those is a
  // new job.
  const auto chosen = known_.find(contest.chosen);
  Clock::duration& behind =
      chosen != known_.end() ? chosen->second.behind_sleepers : wait.behind_sleepers;
  const auto limit = wait.is_patient ? kPatientSleep : kJobSleep;
  if (behind >= limit) return false;
  for (std::atomic<int32_t>& slot : control_.sleeping) {
    int32_t process = slot;
    if (process == 0) continue;
    if (!known_.contains(process)) {
      slot.compare_exchange_strong(process, 0);  // Killed in its sleep.
      continue;
    }
    const Rank& rank = known_[process].rank;
    if (!IsPrefix(contest.scope, rank)) continue;
    // Charge the sleep to the job, which is the subtree where the sleeper's rank parts from that of
    // the chosen process. An ancestor of that process which sleeps is polling for its child, and
    // does not hold it up. Before a wave, no process has been chosen.
    const auto fork = chosen != known_.end() ? std::ranges::mismatch(rank, chosen->second.rank).in1
                                             : rank.end() - 1;
    if (fork != rank.end() && (slept_[Rank(rank.begin(), fork + 1)] += waited) < limit) {
      behind += waited;
      return true;
    }
  }
  return false;
}

}  // namespace lockstep::engine::supervisor
