#include "compiler_core/run/preload/speed.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

// Reading the CPU time takes a system call, so that is done at most this often.
constexpr int64_t kLookInterval = 100'000;
// A process that is slowed by less can hardly have missed a time-out for that reason.
constexpr int64_t kNoticeableLead = 20 * kMillisecond;
// A longer time-out is taken for a safety net, and is left alone.
constexpr int64_t kLongestShortenedTimer = 10 * kSecond;

std::atomic<int64_t> lead;
std::atomic<int64_t> last_look;
std::atomic<int64_t> last_cpu;
std::atomic<int64_t> counted_readings;

bool IsSlowed() { return Shared().slowness > 1; }

bool IsCpuClock(clockid_t clock) {
  return clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

bool IsMonotonic(clockid_t clock) {
  return clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ||
         clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME;
}

void AddWork(int64_t cpu) {
  lead += std::max<int64_t>(cpu, 0) * (Shared().slowness - 1);
  if (lead > kNoticeableLead) Shared().felt_slowness = 1;
}

// The newest child of a thread, or zero.
int ChildOf(int thread) {
  char text[256];
  const long file = OpenOfTask(thread, "/children");
  const long size = Raw(SYS_read, file, text, sizeof text);
  Raw(SYS_close, file);
  int child = 0;
  for (const char* at = text; at < text + size; ++at)
    at = std::from_chars(at, text + size, child).ptr;
  return child;
}

void UpdateLead(int64_t now) {
  int64_t before = last_look;
  if (std::abs(now - before) < kLookInterval || !last_look.compare_exchange_strong(before, now))
    return;
  // A follower counts the time of its program.
  const int64_t cpu = CpuTimeOfProcess(RealProcessId());
  const int64_t used = cpu - last_cpu.exchange(cpu);
  if (before == 0) return;
  // Threads that compute side by side count once.
  AddWork(std::min(used, now - before));
}

// Some locks, such as those of Rust's parking_lot, choose their next owner by whether a millisecond
// has passed. So that an order of threads can be repeated, it always has after a change of turns.
void StretchTurn(int64_t now) {
  static std::atomic<uint64_t> turns;
  static std::atomic<int64_t> last_reading;
  if (!threads_take_turns) return;
  const int64_t passed = now - last_reading.exchange(now);
  if (turns.exchange(TurnsSoFar()) != TurnsSoFar())
    lead += std::clamp<int64_t>(kMillisecond - passed, 0, kMillisecond);
}

int64_t CountedAfter(int64_t readings) {
  return kSecond + Shared().slept + (readings + readings * readings / 128) * kMillisecond;
}

// Python's own timers serve test runners and Lockstep's probes, which must not be hurried.
int64_t Shortened(int64_t length) {
  if (!IsSlowed() || length == 0 || length > kLongestShortenedTimer ||
      IsListed(program_invocation_short_name, "python", /*prefix=*/true))
    return length;
  Shared().felt_slowness = 1;
  const int64_t shortened = std::max(length / Shared().slowness, kMicrosecond);
  Shared().hurried_until =
      std::max<int64_t>(Shared().hurried_until, RealTime(CLOCK_MONOTONIC) + shortened);
  return shortened;
}

int64_t LengthOf(const timeval& time) {
  return time.tv_sec * kSecond + time.tv_usec * kMicrosecond;
}

timeval ToTimeval(int64_t length) { return {length / kSecond, length % kSecond / kMicrosecond}; }

}  // namespace

int64_t CountedTime() { return CountedAfter(++counted_readings); }

bool ShowsOtherCycles() { return Shared().counts_time != 0 || Shared().slows_cycles != 0; }

uint64_t ShownCycles(uint64_t real) {
  constexpr int64_t kCyclesInNanosecond = 3;
  if (Shared().counts_time != 0) return CountedTime();
  UpdateLead(RealTime(CLOCK_MONOTONIC));
  return real + lead * kCyclesInNanosecond;
}

void CountWorkOfChild() {
  static std::atomic<int> counted_child;
  static std::atomic<int64_t> counted_cpu;
  if (!IsSlowed()) return;
  // A driver or a shell leaves the work to a child of its own.
  int worker = 0;
  for (int next = ChildOf(static_cast<int>(Raw(SYS_gettid))); next != 0; next = ChildOf(next))
    worker = next;
  if (worker == 0) return;
  const int64_t cpu =
      std::min(CpuTimeOfProcess(worker), kLongestShortenedTimer / Shared().slowness);
  if (counted_child.exchange(worker) != worker) counted_cpu = 0;
  AddWork(cpu - counted_cpu.exchange(cpu));
}

int64_t StepOfWait(int64_t length) {
  constexpr int64_t kShortestStep = 10 * kMillisecond;
  if (!IsSlowed() || length <= kShortestStep || length > kLongestShortenedTimer ||
      ChildOf(static_cast<int>(Raw(SYS_gettid))) == 0)
    return length;
  return std::max(length / Shared().slowness, kShortestStep);
}

int64_t ShownElapsed(clockid_t clock, int64_t real) {
  if (!IsMonotonic(clock) && !IsCpuClock(clock)) return real;
  if (Shared().counts_time != 0) return CountedTime();
  if (IsMonotonic(clock)) StretchTurn(real);
  if (!IsSlowed()) return IsCpuClock(clock) ? real : real + lead;
  if (IsCpuClock(clock)) {
    if (real > kNoticeableLead) Shared().felt_slowness = 1;
    return real * Shared().slowness;
  }
  UpdateLead(real);
  return real + lead;
}

int64_t SkipOfSleep(int64_t length) {
  if (!IsSlowed() || length <= 0) return 0;
  const int64_t hurried = Shared().hurried_until - RealTime(CLOCK_MONOTONIC);
  const int64_t skip =
      std::clamp<int64_t>(hurried, 0, length / Shared().slowness) * (Shared().slowness - 1);
  lead += skip;
  return skip;
}

int64_t MonotonicLead() {
  if (Shared().counts_time == 0) return lead;
  return CountedAfter(counted_readings) - RealTime(CLOCK_MONOTONIC);
}

int64_t LeadOfProcess(int process, int64_t start) {
  const int64_t work = std::min(CpuTimeOfProcess(process), RealTime(CLOCK_MONOTONIC) - start);
  const int64_t own = work * (Shared().slowness - 1);
  if (own > kNoticeableLead) Shared().felt_slowness = 1;
  return own;
}

// For the SDK, which has to keep to the check's budget.
extern "C" [[gnu::visibility("default")]] int LockstepIsPast(int64_t monotonic_milliseconds) {
  return static_cast<int>(RealTime(CLOCK_MONOTONIC) > monotonic_milliseconds * kMillisecond);
}

HOOK(clock_t, clock) {
  return ShownElapsed(CLOCK_PROCESS_CPUTIME_ID, RealTime(CLOCK_PROCESS_CPUTIME_ID)) / kMicrosecond;
}

HOOK(int, getrusage, int who, rusage* usage) {
  const long result = Raw(SYS_getrusage, who, usage);
  if (result == 0 && who != RUSAGE_CHILDREN) {
    for (timeval* time : {&usage->ru_utime, &usage->ru_stime})
      *time = ToTimeval(ShownElapsed(CLOCK_PROCESS_CPUTIME_ID, LengthOf(*time)));
  }
  return static_cast<int>(WithErrno(result));
}

HOOK(clock_t, times, tms* used) {
  constexpr int64_t kTick = kSecond / 100;
  const long ticks = Raw(SYS_times, used);
  if (used != nullptr) {
    for (clock_t* time : {&used->tms_utime, &used->tms_stime})
      *time = ShownElapsed(CLOCK_PROCESS_CPUTIME_ID, *time * kTick) / kTick;
  }
  if (Shared().counts_time != 0) return CountedTime() / kTick;
  const int64_t now = RealTime(CLOCK_MONOTONIC);
  return ticks + (ShownElapsed(CLOCK_MONOTONIC, now) - now) / kTick;
}

HOOK(int, setitimer, int which, const itimerval* times, itimerval* old) {
  itimerval real = times != nullptr ? *times : itimerval{};
  if (LengthOf(real.it_interval) == 0 &&
      real.it_value.tv_sec < kLongestShortenedTimer / kSecond + 1)
    real.it_value = ToTimeval(Shortened(LengthOf(real.it_value)));
  return static_cast<int>(WithErrno(Raw(SYS_setitimer, which, &real, old)));
}

HOOK(unsigned, alarm, unsigned seconds) {
  const itimerval times{.it_value = {seconds, 0}};
  itimerval old{};
  hook_setitimer(ITIMER_REAL, &times, &old);
  return old.it_value.tv_sec + (old.it_value.tv_usec != 0 ? 1 : 0);
}

HOOK(int, timer_settime, timer_t timer, int flags, const itimerspec* times, itimerspec* old) {
  itimerspec real = times != nullptr ? *times : itimerspec{};
  if ((flags & TIMER_ABSTIME) != 0) {
    real.it_value = RealDeadline(real.it_value);
  } else if (ToNanoseconds(real.it_interval) == 0 &&
             real.it_value.tv_sec < kLongestShortenedTimer / kSecond + 1) {
    real.it_value = ToTimespec(Shortened(ToNanoseconds(real.it_value)));
  }
  return NEXT(timer_settime, "GLIBC_2.3.3")(timer, flags, &real, old);
}

}  // namespace lockstep::engine::preload
