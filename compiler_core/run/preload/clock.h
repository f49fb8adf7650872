#pragma once

#include <cstdint>
#include <ctime>

namespace lockstep::engine::preload {

// Finds libc's fast clock, at a moment when calling dlsym is safe.
void ResolveClock();

// The run's clock, in nanoseconds since 1970. Only if Shared().clock is set.
int64_t ShownTime();

// Turns a deadline on the run's clock into one on the system's. Others pass unchanged.
timespec RealDeadline(const timespec& deadline);

// A wait lasted until `deadline`, so the run's clock has to have reached it.
void DeadlinePassed(const timespec& deadline);

constexpr int64_t ToNanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

constexpr timespec ToTimespec(int64_t nanoseconds) {
  return {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

}  // namespace lockstep::engine::preload
