#include "compiler_core/run/preload/followed_threads.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <tuple>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/starvation.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

struct Thread {
  // Zero if the entry is free.
  int id;
  // In the order of creation. The first thread has 0.
  uint32_t number;
  uint32_t calls;
  // The number of the choice before which it yielded, or zero.
  uint64_t yielded_at;
  bool is_held;
};

// Budgets of wall time, which Control::thread_patience multiplies.
constexpr int64_t kLongestHold = 2 * kSecond;
constexpr int64_t kLongestStretch = 200 * kMillisecond;
constexpr timespec kPause = ToTimespec(100 * kMicrosecond);

std::array<Thread, 256> threads;
bool takes_turns;
bool is_go;
int holder;
uint32_t created;
uint64_t choices;
// For how long threads have been held, apart from the time since `held_since`.
int64_t held_time;
int64_t held_since;
int64_t last_stop;

struct Stop {
  int id;
  int status;
};
std::array<Stop, 4096> stops;
size_t stop_count;
size_t next_stop;

// Null for a thread of another process, which runs freely.
Thread* Find(int id) {
  auto* found = std::ranges::find(threads, id, &Thread::id);
  if (found != threads.end()) return found;
  found = std::ranges::find(threads, 0, &Thread::id);
  if (found == threads.end() || Raw(SYS_tgkill, RealProcessId(), id, 0) != 0) return nullptr;
  return &(*found = {.id = id});
}

void Resume(Thread& thread) {
  thread.is_held = false;
  thread.yielded_at = 0;
  holder = thread.id;
  Raw(SYS_ptrace, PTRACE_SYSCALL, thread.id, 0, 0);
}

// Null if no thread is held.
Thread* Next() {
  const auto rank = [](const Thread& thread) {
    const uint64_t number = thread.number;
    if (ThreadsAscend()) return std::tuple(thread.yielded_at, number - 1);
    if (ThreadOrder() == Order::kDescending) return std::tuple(thread.yielded_at, ~number);
    return std::tuple(thread.yielded_at, Mix(Mix(Shared().threads, choices), number));
  };
  Thread* next = nullptr;
  for (Thread& thread : threads) {
    if (thread.is_held && (next == nullptr || rank(thread) < rank(*next))) next = &thread;
  }
  return next;
}

// Workers that share a queue overtake each other only if they step aside. Calls that merely start
// or end a thread are no occasion for that.
bool StepsAside(Thread& thread, int64_t call) {
  constexpr std::array<int64_t, 7> kOwnCalls = {
      -1, SYS_set_robust_list, SYS_rt_sigprocmask, SYS_madvise, SYS_exit, SYS_sigaltstack, kRseq};
  if (call == SYS_sched_yield) return true;
  if (ThreadsAscend() || thread.number == 0 || std::ranges::count(kOwnCalls, call) != 0)
    return false;
  const uint64_t draw = Mix(Mix(Shared().threads, thread.number), ++thread.calls);
  return thread.calls > 1 && draw % (2 + thread.calls / 8) == 0;
}

bool AreOthersAsleep() {
  return std::ranges::all_of(threads, [](const Thread& thread) {
    if (thread.id == 0 || thread.is_held) return true;
    const char state = KernelStateOf(thread.id);
    return state == 'S' || state == '\0';
  });
}

// The kernel reports the same few threads first each time, and busy ones would starve the rest. So
// all stops are collected before any is served. Returns whether there are some.
bool CollectStops() {
  for (; stop_count < stops.size(); ++stop_count) {
    Stop& stop = stops[stop_count];
    stop.id = static_cast<int>(Raw(SYS_wait4, -1, &stop.status, __WALL | WNOHANG, nullptr));
    if (stop.id <= 0) break;
  }
  if (stop_count != 0) last_stop = RealTime(CLOCK_MONOTONIC);
  return stop_count != 0;
}

bool IsBudgetSpent() {
  const int64_t budget = (is_go ? kLongestStretch : kLongestHold) * Shared().thread_patience;
  return held_time + RealTime(CLOCK_MONOTONIC) - held_since > budget;
}

// Resumes the next thread if its turn has come, and otherwise waits a moment.
void AwaitChoice() {
  const uint64_t child_signal = 1 << (SIGCHLD - 1);
  const int64_t now = RealTime(CLOCK_MONOTONIC);
  if (IsBudgetSpent()) takes_turns = false;
  if (takes_turns && now - last_stop < kLongestStretch * Shared().thread_patience &&
      !AreOthersAsleep()) {
    Raw(SYS_rt_sigtimedwait, &child_signal, nullptr, &kPause, sizeof child_signal);
    return;
  }
  Thread& next = *Next();
  Resume(next);
  ++choices;
  last_stop = now;
  NoteTurn(/*is_main_thread=*/next.number == 0);
  if (Next() == nullptr) held_time += now - held_since;
}

bool Hold(Thread& thread) {
  if (Next() == nullptr) {
    last_stop = held_since = RealTime(CLOCK_MONOTONIC);
    NoteFirstWaiter();
  }
  return thread.is_held = true;
}

}  // namespace

void StartTurns(ProgramKind kind) {
  is_go = kind == ProgramKind::kGo;
  takes_turns = is_go ? Shared().random != kSystemValue
                      : kind == ProgramKind::kStatic && Shared().threads != kSystemValue;
  threads = {};
  holder = RealProcessId();
  created = 0;
}

bool FollowsGo() { return is_go; }
bool IsShownOneCpu() { return is_go && Shared().thread_patience > 1; }

bool HoldThread(int thread, int64_t call) {
  Thread* found = takes_turns ? Find(thread) : nullptr;
  if (found == nullptr) return false;
  if (is_go) return found->number == 1 && call == SYS_nanosleep && Hold(*found);
  if (thread == holder && (created == 0 || !StepsAside(*found, call))) return false;
  if (thread == holder) found->yielded_at = choices + 1;
  return Hold(*found);
}

bool HoldCreator(int thread, int created_thread) {
  if (++created == 1) Log(wire::Event::kThread, {});
  Thread* added = takes_turns ? Find(created_thread) : nullptr;
  if (added == nullptr) return false;
  added->number = created;
  Thread* found = !is_go && ThreadOrder() != Order::kDescending ? Find(thread) : nullptr;
  return found != nullptr && Hold(*found);
}

void ForgetThread(int thread) { std::ranges::replace(threads, thread, Thread{}, &Thread::id); }

int AwaitStop(int& status, void (*meanwhile)()) {
  if (next_stop == stop_count) {
    next_stop = stop_count = 0;
    while (Next() != nullptr && !CollectStops()) {
      meanwhile();
      AwaitChoice();
    }
    if (stop_count == 0) {
      const auto id = static_cast<int>(Raw(SYS_wait4, -1, &status, __WALL, nullptr));
      if (created != 0) CollectStops();
      return id;
    }
    if (Next() != nullptr && IsBudgetSpent()) takes_turns = false;
    while (!takes_turns && Next() != nullptr) Resume(*Next());
  }
  status = stops[next_stop].status;
  return stops[next_stop++].id;
}

}  // namespace lockstep::engine::preload
