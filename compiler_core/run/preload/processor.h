#pragma once

// Controls two instructions of x86-64, by having the kernel make them fault: CPUID, for the
// dimension `cpu-model`, and RDTSC, which reads the cycle counter, for a counted clock (speed.h).

namespace lockstep::engine::preload {

// Call this as the program starts.
void TrapInstructions();

// A new program would inherit the trap of RDTSC, and the dynamic loader uses that instruction
// before any handler exists. So this class lifts the trap while a program is started.
class UntrappedCycles {
 public:
  UntrappedCycles();
  UntrappedCycles(const UntrappedCycles&) = delete;
  UntrappedCycles& operator=(const UntrappedCycles&) = delete;
  ~UntrappedCycles();
};

}  // namespace lockstep::engine::preload
