#pragma once

// Makes a followed program (follower.h) ask the kernel for the date and for random bytes.
//
// Programs get both from the vDSO, which is the kernel's code in their own memory, and a follower
// would not notice. Taking the vDSO away has the wanted effect. But Go reads its clocks so often
// that a build would then take twenty times as long. So on x86-64 the program's copy of the vDSO is
// edited instead. At first it sends every reading to the kernel, and the follower can later let the
// program read either clock by itself again.

#include <cstdint>

namespace lockstep::engine::preload {

struct Vdso {
  // With `traps_cycles`, the program will read the coarse clocks, which do without the cycle
  // counter. Returns false if the vDSO has to be taken away.
  bool Edit(bool traps_cycles) const;

  // A clock that is released goes on at real speed. The wall clock does so from the time that it
  // shows now, rounded up to seconds. The monotonic clock is ahead of the system's by a lead in
  // nanoseconds, which may be raised at any time.
  void SetMonotonicLead(int64_t lead) const;
  void ReleaseMonotonicClock() const;
  void ReleaseWallClock() const;

  int thread;
  uint64_t address;
};

}  // namespace lockstep::engine::preload
