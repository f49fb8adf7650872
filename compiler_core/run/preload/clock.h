#pragma once

#include <cstdint>
#include <ctime>

namespace lockstep::engine::preload {

inline constexpr int64_t kMicrosecond = 1000;
inline constexpr int64_t kMillisecond = 1'000'000;

// Whether `clock` is the wall clock, and the run has its own.
bool IsShown(clockid_t clock);

// Looks up libc's clock_gettime, which is faster than the system call. Call this at start-up, when
// dlsym is safe to use.
void ResolveClock();

// Reads the run's clock, in nanoseconds since 1970. Call this only if Shared().clock is set.
int64_t ShownTime();

// Converts a deadline on the run's wall clock or on a monotonic clock into one on the system's.
timespec RealDeadline(const timespec& deadline);

// Call this after a wait has timed out. It advances the run's clock to `deadline`.
void DeadlinePassed(const timespec& deadline);

constexpr int64_t ToNanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

constexpr timespec ToTimespec(int64_t nanoseconds) {
  return {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

}  // namespace lockstep::engine::preload
