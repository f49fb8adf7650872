#include "compiler_core/run/preload/thread_order.h"

#include <linux/futex.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <mutex>
#include <new>
#include <span>
#include <tuple>
#include <utility>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/spin_lock.h"
#include "compiler_core/run/preload/starvation.h"
#include "compiler_core/run/preload/turn_log.h"

namespace lockstep::engine::preload {

struct OrderedThread {
  enum State : uint8_t {
    kUnused,
    // It has not got the turn and is not parked: it is starting, blocked, or on its way to a point.
    kLoose,
    kParked,
    // It has the turn, but is in this file's code, where sleeping does not mean that it is blocked.
    kChosen,
    kRunning,
  };

  std::atomic<State> state;
  std::atomic<int> id;
  // A futex that ends its wait while it is parked.
  std::atomic<int> bell;
  // In the order of creation. The first thread has 0.
  uint32_t number;

  // See Blocking.
  std::atomic<const void*> object;
  std::atomic<const void*> mutex;
  // Its object has been signalled, so it may now be waiting for its mutex.
  std::atomic<bool> is_signalled;
  // It has been seen asleep, and its object has not been touched since.
  std::atomic<bool> is_sound_asleep;
  // It has run for long without reaching a point, and is no longer waited for.
  std::atomic<bool> is_runaway;

  // For locks and for allocations: how many it has reached, and at which it next steps aside.
  std::array<uint64_t, 2> points;
  std::array<uint64_t, 2> next_break;
  uint32_t breaks;
  // The number of the choice before which it yielded, or zero.
  uint64_t yielded_at;

  // The sum of `points`, and its CPU time, when a parked thread last saw it make progress.
  uint64_t watched_points;
  int64_t watched_cpu;
};

namespace {

using Thread = OrderedThread;
using enum Thread::State;

// The budgets. Control::thread_patience multiplies them.
constexpr int64_t kMostHeldCpu = 2 * kSecond;
constexpr int64_t kMostSwitches = 10'000;
constexpr int64_t kLongestStretch = 200 * kMillisecond;
// What it costs of kMostSwitches to take the turn from a thread that is blocked, or that runs away.
constexpr int64_t kCostOfUnseenBlock = 20;
constexpr int64_t kCostOfRunaway = kMostSwitches / 4;
// A thread steps aside after this many points in any order, since it may be polling for another.
constexpr uint64_t kLongestTurn = 1 << 20;
constexpr uint64_t kFirstStretch = 16;
constexpr int64_t kFirstWatch = 200 * kMicrosecond;
constexpr int64_t kLongestWatch = 3 * kMillisecond;

std::array<Thread, 256> table;
// The lock guards changes of these, and of the threads' states.
SpinLock lock;
std::atomic<size_t> table_size;
uint32_t created;
std::atomic<Thread*> holder;
bool is_choosing;
std::atomic<uint64_t> choices;
std::atomic<uint64_t> parkings;
std::atomic<int64_t> parked;
// The CPU time used while threads were parked, apart from that since `held_since`.
int64_t held_cpu;
int64_t held_since;
std::atomic<int64_t> switches;

[[gnu::tls_model("initial-exec")]] thread_local Thread* self;
// Set while the thread is in this file, so that a signal handler does not enter it again.
[[gnu::tls_model("initial-exec")]] thread_local bool is_inside;

std::span<Thread> Threads() { return std::span(table).first(table_size); }
bool IsOrdered() { return threads_take_turns && self != nullptr && !is_inside; }

void Ring(Thread& thread) {
  thread.bell = 1;
  Raw(SYS_futex, &thread.bell, FUTEX_WAKE_PRIVATE, 1);
}

void EndTurns() {
  if (threads_take_turns.exchange(false)) std::ranges::for_each(Threads(), Ring);
}

void Spend(int64_t cost) {
  if ((switches += cost) > kMostSwitches * Shared().thread_patience ||
      Shared().threads == kSystemValue)
    EndTurns();
}

// This is the clock that pthread_getcpuclockid would name.
int64_t CpuTimeOf(const Thread& thread) { return RealTime(~thread.id * 8 + 6); }

// Whether a loose thread can be left out of the next choice.
bool HasSettled(Thread& thread) {
  if (thread.state != kLoose || thread.is_sound_asleep || thread.is_runaway) return true;
  if (thread.id == 0) return false;
  const char state = KernelStateOf(thread.id);
  if (state == '\0') thread.state = kUnused;
  if (state == 'S' && thread.object != nullptr) thread.is_sound_asleep = true;
  return state == '\0' || state == 'S';
}

void AwaitSettling(Thread& thread) {
  constexpr int kYields = 50;
  int64_t cpu = 0;
  int64_t since = 0;
  for (int tries = 0; threads_take_turns && !HasSettled(thread); ++tries) {
    if (tries < kYields) {
      Raw(SYS_sched_yield);
      continue;
    }
    if (tries == kYields) {
      cpu = CpuTimeOf(thread);
      since = RealTime(CLOCK_MONOTONIC);
    }
    const timespec pause = ToTimespec(kFirstWatch / 2);
    Raw(SYS_nanosleep, &pause, nullptr);
    const int64_t longest = kLongestStretch * Shared().thread_patience;
    if (CpuTimeOf(thread) - cpu > longest || RealTime(CLOCK_MONOTONIC) - since > 10 * longest) {
      thread.is_runaway = true;
      Spend(kCostOfRunaway);
    }
  }
}

// A thread may wake another on its way to a point, so this goes round until none has parked.
void Settle() {
  for (uint64_t before = parkings + 1; before != parkings;) {
    before = parkings;
    for (Thread& thread : Threads()) {
      if (&thread != self) AwaitSettling(thread);
    }
  }
}

// The parked thread that is to go next, or null. Call this with the lock.
Thread* Next() {
  const auto rank = [](const Thread& thread) {
    const uint64_t number = thread.number;
    if (ThreadsAscend()) return std::tuple(thread.yielded_at, 0U, number - 1);
    if (ThreadOrder() == Order::kDescending)
      return std::tuple(thread.yielded_at, thread.breaks,
                        thread.breaks % 2 == 0 ? ~number : number);
    return std::tuple(thread.yielded_at, 0U,
                      Mix(Mix(Shared().threads, thread.points[0] + thread.points[1]), number));
  };
  Thread* next = nullptr;
  for (Thread& thread : Threads()) {
    if (thread.state == kParked && (next == nullptr || rank(thread) < rank(*next))) next = &thread;
  }
  return next;
}

void Choose() {
  Settle();
  Thread* next = nullptr;
  {
    const std::scoped_lock guard(lock);
    is_choosing = false;
    next = Next();
    ++choices;
    next->state = kChosen;
    next->yielded_at = 0;
    next->watched_cpu = 0;
    NoteTurn(/*is_main_thread=*/next->number == 0);
    if (--parked == 0) held_cpu += RealTime(CLOCK_PROCESS_CPUTIME_ID) - held_since;
    // This comes last, since the chosen thread may go on as soon as it sees it.
    holder = next;
  }
  if (next != self) Ring(*next);
  Spend(1);
}

// Takes the turn from its holder if that is blocked or spins.
void WatchHolder() {
  Thread* thread = holder;
  const int64_t patience = Shared().thread_patience;
  if (held_cpu + RealTime(CLOCK_PROCESS_CPUTIME_ID) - held_since > kMostHeldCpu * patience ||
      Shared().threads == kSystemValue)
    EndTurns();
  if (thread == nullptr || thread->state != kRunning) return;
  // A holder that has waited for others to settle has slept, but is not blocked.
  const std::pair<uint64_t, int64_t> before(choices, switches);
  const char state = KernelStateOf(thread->id);
  const int64_t cpu = CpuTimeOf(*thread);
  const std::scoped_lock guard(lock);
  if (before != std::pair(choices.load(), switches.load()) || holder != thread ||
      thread->state != kRunning)
    return;
  const uint64_t points = thread->points[0] + thread->points[1];
  if (std::exchange(thread->watched_points, points) != points || thread->watched_cpu == 0)
    thread->watched_cpu = cpu;
  thread->is_runaway = cpu - thread->watched_cpu > kLongestStretch * patience;
  if (state != 'S' && state != '\0' && !thread->is_runaway) return;
  thread->state = kLoose;
  holder = nullptr;
  Spend(thread->is_runaway ? kCostOfRunaway : kCostOfUnseenBlock);
}

// Returns once this thread has the turn, or turns have ended.
void Park() {
  {
    const std::scoped_lock guard(lock);
    if (holder == self) holder = nullptr;
    self->object = self->mutex = nullptr;
    self->is_signalled = self->is_sound_asleep = self->is_runaway = false;
    if (parked++ == 0) {
      held_since = RealTime(CLOCK_PROCESS_CPUTIME_ID);
      NoteFirstWaiter();
    }
    ++parkings;
    self->state = kParked;
  }
  for (int64_t pause = kFirstWatch; threads_take_turns && holder != self;) {
    bool chooses = false;
    {
      const std::scoped_lock guard(lock);
      chooses = holder == nullptr && !std::exchange(is_choosing, true);
    }
    if (chooses) {
      Choose();
      continue;
    }
    // Together, the parked threads look at the holder once in each pause.
    const timespec limit = ToTimespec(pause * std::max<int64_t>(parked, 1));
    Raw(SYS_futex, &self->bell, FUTEX_WAIT_PRIVATE, 0, &limit);
    if (self->bell.exchange(0) == 0) WatchHolder();
    pause = std::min(2 * pause, kLongestWatch);
  }
  self->state = kRunning;
}

void GiveUpTurn() {
  Thread* next = nullptr;
  {
    const std::scoped_lock guard(lock);
    self->state = kLoose;
    if (holder != self) return;
    holder = nullptr;
    next = Next();
  }
  // That thread will make the choice, and probably choose itself.
  if (next != nullptr) Ring(*next);
}

// Returns whether any thread may have been woken.
bool Disturb(const void* object) {
  bool any = false;
  for (Thread& thread : Threads()) {
    if (thread.object == object) thread.is_signalled = true;
    if (thread.object != object && !(thread.mutex == object && thread.is_signalled)) continue;
    thread.is_sound_asleep = false;
    any = true;
  }
  return any;
}

// Whether the thread steps aside at this point. It does so often at first and then more and more
// rarely, so that a long task is covered with few switches. It never does at its first lock: where
// each thread takes just one, they then come in the order in which they started.
bool StepsAside(Point point) {
  const size_t kind = point == Point::kLock ? 0 : 1;
  const uint64_t count = ++self->points[kind];
  if (count % kLongestTurn == 0) self->yielded_at = choices + 1;
  if (self->yielded_at != 0) return true;
  if (count < 2 || count < self->next_break[kind] || ThreadsAscend()) return false;
  if (point == Point::kAllocation && ThreadOrder() == Order::kDescending) {
    // A later thread does more between two breaks, and so still ends before an earlier one.
    if (count < kFirstStretch * (self->number + 1) * (self->number + 1)) return false;
    self->next_break[kind] = count + count / 8;
  } else {
    const uint64_t draw = Mix(Mix(Shared().threads, self->number), count);
    self->next_break[kind] = count + 1 + draw % (count / 8 + 1);
  }
  ++self->breaks;
  // Those that yielded for want of work may find some now.
  for (Thread& thread : Threads()) thread.yielded_at = 0;
  return true;
}

// Waking a thread, or being woken, means that new work is being shared out.
void StartCountingAnew() {
  self->points = self->next_break = {};
  self->breaks = 0;
}

Thread* AddThread() {
  const std::scoped_lock guard(lock);
  const auto unused =
      std::ranges::find(table, kUnused, [](const Thread& t) { return t.state.load(); });
  if (unused == table.end()) return nullptr;
  auto* thread = new (&*unused) Thread{.number = created++};
  thread->state = kLoose;
  table_size = std::max<size_t>(table_size, unused - table.begin() + 1);
  return thread;
}

}  // namespace

char KernelStateOf(int id) {
  const long file = OpenOfTask(id, "/stat");
  if (file < 0) return file == -ENOENT || file == -ESRCH ? '\0' : 'R';
  char text[64] = "";
  Raw(SYS_read, file, text, sizeof text - 4);
  Raw(SYS_close, file);
  const char* name_end = strrchr(text, ')');
  return name_end == nullptr || name_end[2] == 'X' || name_end[2] == 'Z' ? '\0' : name_end[2];
}

NoPoints::NoPoints() : was_set_(std::exchange(is_inside, true)) {}
NoPoints::~NoPoints() { is_inside = was_set_; }

OrderedThread* BeforeThreadCreation() {
  if (Shared().threads == kSystemValue) return nullptr;
  if (created == 0) {
    const auto id = static_cast<int>(Raw(SYS_gettid));
    if (KernelStateOf(id) != 'R') return nullptr;
    holder = self = AddThread();
    self->id = id;
    self->state = kRunning;
    threads_take_turns = true;
  }
  if (!threads_take_turns) return nullptr;
  // Threads get their numbers in the order of their creation, so the creator needs the turn.
  ReachPoint(Point::kStartOfWork);
  LogCreation();
  Thread* thread = AddThread();
  if (thread == nullptr) EndTurns();
  return thread;
}

void AfterThreadCreation(OrderedThread* thread, bool was_created) {
  if (thread != nullptr && !was_created) thread->state = kUnused;
  if (!IsOrdered() || ThreadOrder() == Order::kDescending) return;
  const NoPoints inside;
  Park();
}

void BeginThread(OrderedThread* thread) {
  self = thread;
  if (thread != nullptr) thread->id = static_cast<int>(Raw(SYS_gettid));
  ReachPoint(Point::kStartOfWork);
  NoteStartOfWork();
}

void EndThread() {
  if (!IsOrdered()) return;
  const NoPoints inside;
  GiveUpTurn();
  self = nullptr;
}

void ReachPoint(Point point) {
  if (!IsOrdered()) return;
  if (point == Point::kYield) self->yielded_at = choices + 1;
  const bool steps_aside = point != Point::kStartOfWork && StepsAside(point);
  if (!steps_aside && self->state == kRunning) return;
  const NoPoints inside;
  // A pool's worker that has drained a queue has its first break at the lock with which it says so.
  const bool may_be_done = point == Point::kLock && self->number != 0 && self->breaks == 1;
  if (self->state == kRunning && self->yielded_at == 0 && !may_be_done)
    ExcuseTurn(point == Point::kLock);
  Park();
}

void ReachLock(const void* object, const void* frame) {
  ReachPoint(Point::kLock);
  if (IsOrdered()) LogLock(self->number, object, frame);
}

void NoteStartOfWork() {
  if (IsOrdered()) LogStart(self->number);
}

Blocking::Blocking(const void* object, const void* mutex) : is_ordered_(IsOrdered()) {
  if (!is_ordered_) return;
  const NoPoints inside;
  if (self->state != kRunning) Park();
  if (mutex != nullptr) Disturb(mutex);
  self->object = object;
  self->mutex = mutex;
  StartCountingAnew();
  GiveUpTurn();
}

Blocking::~Blocking() {
  if (!is_ordered_ || !IsOrdered()) return;
  const NoPoints inside;
  Park();
}

// A woken thread may park at once, and then no longer tells what it waited for. So the sleepers are
// looked for beforehand.
Waking::Waking(const void* object)
    : object_(object), has_sleepers_(threads_take_turns && Disturb(object)) {}

Waking::~Waking() {
  const bool has_turn = self != nullptr && self->state == kRunning;
  // Without the turn, others may have fallen asleep meanwhile.
  if (threads_take_turns && !has_turn) Disturb(object_);
  if (!has_sleepers_ || !IsOrdered()) return;
  StartCountingAnew();
  LetOthersSettle();
}

void LetOthersSettle() {
  if (!IsOrdered()) return;
  const NoPoints inside;
  if (Thread::State running = kRunning; !self->state.compare_exchange_strong(running, kChosen))
    return;
  Settle();
  Spend(1);
  self->state = kRunning;
}

uint64_t TurnsSoFar() { return choices; }

void ForgetThreads() {
  threads_take_turns = false;
  for (Thread& thread : Threads()) thread.state = kUnused;
  lock.unlock();
  self = holder = nullptr;
  is_choosing = false;
  table_size = created = 0;
  choices = parked = switches = held_cpu = 0;
}

}  // namespace lockstep::engine::preload
