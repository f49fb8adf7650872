// The run's wall clock, which is both fake and repeatable.
//
// The clock starts at Control::clock. It advances by a microsecond with each reading, and by the
// requested length of each sleep or time-out in any process of the run. Real time does not enter,
// so two runs with the same conditions read the same times to the nanosecond. A run that imitates
// a slower machine (speed.h) takes larger steps, once a process has read the clock often.
//
// Two things keep programs from hanging on such a clock. A process that has read it kSteadyReadings
// times may be polling for a time to come, so from then on its clock runs at real speed. And the
// kernel knows only the real clock, so every call that waits until an absolute time has its
// deadline converted.

#include "compiler_core/run/preload/clock.h"

#include <poll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/types.h>

#include <algorithm>

#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/process.h"
#include "compiler_core/run/preload/speed.h"
#include "compiler_core/run/preload/thread_order.h"
#include "compiler_core/run/preload/turns.h"

namespace lockstep::engine::preload {
namespace {

constexpr int64_t kSteadyReadings = 20'000;
// A deadline between these two dates (in 2001 and 2223) is taken to be on the wall clock. No
// monotonic clock gets as far as the first, and anything beyond the second means "never".
constexpr time_t kEarliestDate = 1'000'000'000;
constexpr time_t kLatestDate = 8'000'000'000;
// A process that reads the clock no more often than this is taken to want only the date.
constexpr int64_t kReadingsOfDate = 100;

int (*system_clock)(clockid_t, timespec*);
std::atomic<int64_t> readings;
// The values of the monotonic clock and of Shared().slept when this process's clock began to run at
// real speed.
std::atomic<int64_t> running_since;
std::atomic<int64_t> slept_by_then;

int ReadSystemClock(clockid_t clock, timespec* time) {
  // The vDSO would fault at each reading of a trapped cycle counter.
  if (system_clock != nullptr && !ShowsOtherCycles()) return system_clock(clock, time);
  return static_cast<int>(WithErrno(Raw(SYS_clock_gettime, clock, time)));
}

bool IsOnShownClock(const timespec& deadline) {
  return Shared().clock != 0 && deadline.tv_sec > kEarliestDate && deadline.tv_sec < kLatestDate;
}

void RaiseSlept(int64_t target) {
  int64_t slept = Shared().slept;
  while (slept < target && !Shared().slept.compare_exchange_weak(slept, target)) {
  }
}

// Calls `wait`, and advances the clock by `length` if it returns zero, which means that the time
// ran out. Sleeps that overlap count only once.
template <typename Wait>
int Sleeping(int64_t length, Wait wait) {
  const int64_t before = Shared().slept;
  const int result = wait();
  if (result == 0 && length > 0) RaiseSlept(before + length);
  return result;
}

int64_t LengthOf(const timespec* time) {
  return time != nullptr && time->tv_sec < kEarliestDate ? ToNanoseconds(*time) : 0;
}

bool IsOnMonotonicClock(const timespec& deadline) {
  return deadline.tv_sec >= 0 && deadline.tv_sec <= kEarliestDate && ToNanoseconds(deadline) != 0;
}

// How far the wall clock has moved in this process.
int64_t Elapsed() {
  if (Shared().counts_time != 0) return CountedTime();
  const int64_t count = ++readings;
  const int64_t steady = Shared().slowness == kSystemValue ? 0 : kSteadyReadings;
  int64_t elapsed = Shared().slept;
  if (count >= steady) {
    timespec time{};
    ReadSystemClock(CLOCK_MONOTONIC, &time);
    const int64_t now = ShownElapsed(CLOCK_MONOTONIC, ToNanoseconds(time));
    if (running_since == 0) {
      slept_by_then = elapsed;
      running_since = now;
    }
    elapsed = std::max(elapsed, slept_by_then + now - running_since);
  }
  const int64_t steps = std::min(count, steady);
  const int64_t slowed = std::max<int64_t>(steps - kReadingsOfDate, 0) * (Shared().slowness - 1);
  return elapsed + (steps + slowed) * kMicrosecond;
}

}  // namespace

bool IsShown(clockid_t clock) {
  return Shared().clock != 0 &&
         (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI);
}

int64_t ShownTime() {
  // Each repetition of a command starts a millisecond later, so that a shell loop that calls `date`
  // sees time pass too.
  const int64_t lead = ThisProcess().occurrence * kMillisecond +
                       static_cast<int64_t>(Mix(Shared().clock, ThisProcess().hash) % kMillisecond);
  return Shared().clock * kSecond + lead + Elapsed();
}

timespec RealDeadline(const timespec& deadline) {
  if (IsOnMonotonicClock(deadline))
    return ToTimespec(std::max<int64_t>(ToNanoseconds(deadline) - MonotonicLead(), 1));
  if (!IsOnShownClock(deadline)) return deadline;
  return ToTimespec(RealTime(CLOCK_REALTIME) +
                    std::max<int64_t>(ToNanoseconds(deadline) - ShownTime(), 0));
}

void DeadlinePassed(const timespec& deadline) {
  const int64_t slept = Shared().slept;
  if (IsOnShownClock(deadline)) RaiseSlept(slept + ToNanoseconds(deadline) - ShownTime());
  if (IsOnMonotonicClock(deadline) && Shared().counts_time != 0)
    RaiseSlept(slept + ToNanoseconds(deadline) - CountedTime());
}

HOOK(int, clock_gettime, clockid_t clock, timespec* time) {
  if (IsShown(clock)) {
    *time = ToTimespec(ShownTime());
    return 0;
  }
  const int result = ReadSystemClock(clock, time);
  if (result == 0) *time = ToTimespec(ShownElapsed(clock, ToNanoseconds(*time)));
  return result;
}

void ResolveClock() { system_clock = NEXT(clock_gettime); }

HOOK(int, gettimeofday, timeval* time, struct timezone* zone) {
  timespec now{};
  hook_clock_gettime(CLOCK_REALTIME, &now);
  if (time != nullptr) *time = {now.tv_sec, now.tv_nsec / kMicrosecond};
  if (zone != nullptr) *zone = {};
  return 0;
}

HOOK(time_t, time, time_t* result) {
  timespec now{};
  hook_clock_gettime(CLOCK_REALTIME, &now);
  if (result != nullptr) *result = now.tv_sec;
  return now.tv_sec;
}

HOOK(int, timespec_get, timespec* time, int base) {
  return base == TIME_UTC && hook_clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

HOOK(int, clock_nanosleep, clockid_t clock, int flags, const timespec* time, timespec* left) {
  const Blocking blocking;
  const SleepNotice notice;
  const auto sleep = [&](const timespec* until) {
    return NEXT(clock_nanosleep)(clock, flags, until, left);
  };
  if ((flags & TIMER_ABSTIME) == 0) {
    const int64_t skip = SkipOfSleep(LengthOf(time));
    const timespec rest = ToTimespec(LengthOf(time) - skip);
    return Sleeping(LengthOf(time), [&] { return sleep(skip != 0 ? &rest : time); });
  }
  const timespec real = RealDeadline(*time);
  if (!IsShown(clock)) {
    // Round up to a millisecond, to hide the microseconds that have passed since the caller read
    // the clock.
    const int64_t length = LengthOf(&real) - RealTime(clock) + kMillisecond - 1;
    const int64_t skip = SkipOfSleep(length - kMillisecond);
    const timespec end = skip != 0 ? ToTimespec(LengthOf(&real) - skip) : real;
    return Sleeping(length - length % kMillisecond, [&] { return sleep(&end); });
  }
  const int result = sleep(&real);
  if (result == 0) DeadlinePassed(*time);
  return result;
}

HOOK(int, nanosleep, const timespec* length, timespec* left) {
  return static_cast<int>(WithErrno(-hook_clock_nanosleep(CLOCK_MONOTONIC, 0, length, left)));
}

HOOK(int, usleep, unsigned microseconds) {
  const timespec length = ToTimespec(microseconds * kMicrosecond);
  return hook_nanosleep(&length, nullptr);
}

HOOK(unsigned, sleep, unsigned seconds) {
  timespec length{seconds, 0};
  return hook_nanosleep(&length, &length) == 0 ? 0 : length.tv_sec;
}

HOOK(int, poll, pollfd* files, nfds_t count, int milliseconds) {
  return Sleeping(milliseconds * kMillisecond, [&] {
    for (int64_t left = milliseconds;;) {
      const int64_t step = StepOfWait(left * kMillisecond) / kMillisecond;
      const int ready = NEXT(poll)(files, count, static_cast<int>(step));
      if (ready != 0 || step == left) return ready;
      const int64_t lead = MonotonicLead();
      CountWorkOfChild();
      left -= step + (MonotonicLead() - lead) / kMillisecond;
      if (left <= 0) return 0;
    }
  });
}

HOOK(int, select, int count, fd_set* reads, fd_set* writes, fd_set* errors, timeval* limit) {
  const timespec length =
      limit ? timespec{limit->tv_sec, limit->tv_usec * kMicrosecond} : timespec{};
  return Sleeping(LengthOf(&length),
                  [&] { return NEXT(select)(count, reads, writes, errors, limit); });
}

HOOK(int, epoll_wait, int fd, void* events, int count, int milliseconds) {
  return Sleeping(milliseconds * kMillisecond,
                  [&] { return NEXT(epoll_wait)(fd, events, count, milliseconds); });
}

HOOK(int, ppoll, pollfd* files, nfds_t count, const timespec* limit, const void* signals) {
  return Sleeping(LengthOf(limit), [&] { return NEXT(ppoll)(files, count, limit, signals); });
}

HOOK(int, pselect, int count, fd_set* reads, fd_set* writes, fd_set* errors, const timespec* limit,
     const void* signals) {
  return Sleeping(LengthOf(limit),
                  [&] { return NEXT(pselect)(count, reads, writes, errors, limit, signals); });
}

HOOK(int, epoll_pwait, int fd, void* events, int count, int milliseconds, const void* signals) {
  return Sleeping(milliseconds * kMillisecond,
                  [&] { return NEXT(epoll_pwait)(fd, events, count, milliseconds, signals); });
}

HOOK(int, thrd_sleep, const timespec* length, timespec* left) {
  const int error = hook_clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
  if (error == 0) return 0;
  return error == EINTR ? -1 : -2;
}

// RealDeadline tells wall-clock deadlines by their size, so the timer's clock need not be known.
HOOK(int, timerfd_settime, int fd, int flags, const itimerspec* times, itimerspec* old) {
  if (times == nullptr || (flags & TIMER_ABSTIME) == 0)
    return NEXT(timerfd_settime)(fd, flags, times, old);
  const itimerspec real{times->it_interval, RealDeadline(times->it_value)};
  return NEXT(timerfd_settime)(fd, flags, &real, old);
}

}  // namespace lockstep::engine::preload
