#pragma once

// Controls two instructions of x86-64, by having the kernel make them fault: CPUID, for the
// dimension `cpu-model`, and RDTSC, which reads the cycle counter, for `elapsed-time` (speed.h).

#include <array>
#include <cstdint>
#include <optional>

namespace lockstep::engine::preload {

inline constexpr uint64_t kLargestVdso = 64 << 10;

// What a trapped instruction does to the registers.
struct Answer {
  template <typename Register>
  void Apply(Register& a, Register& b, Register& c, Register& d, Register& instruction) const {
    a = values[0];
    if (sets_b) b = values[1];
    if (sets_c) c = values[2];
    d = values[3];
    instruction += length;
  }

  std::array<uint32_t, 4> values;
  int length;
  bool sets_b;
  bool sets_c;
};

Answer AnswerToCpuid(uint32_t leaf, uint32_t subleaf);

// The answer to the instruction at `code`, if that is CPUID, RDTSC or RDTSCP. `a` and `c` are the
// registers of those names, and `cycles()` gives the counter to show.
template <typename Cycles>
std::optional<Answer> AnswerTo(const uint8_t* code, uint32_t a, uint32_t c, Cycles cycles) {
  if (code[0] != 0x0f) return std::nullopt;
  if (code[1] == 0xa2) return AnswerToCpuid(a, c);
  const bool has_core = code[1] == 0x01 && code[2] == 0xf9;
  if (!has_core && code[1] != 0x31) return std::nullopt;
  const uint64_t count = cycles();
  return Answer{.values = {static_cast<uint32_t>(count), 0, 0, static_cast<uint32_t>(count >> 32)},
                .length = has_core ? 3 : 2,
                .sets_c = has_core};
}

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
