#pragma once

#include <cstdint>

namespace lockstep {

// Mixes two words into one that looks random, by the SplitMix64 step. Seeds are derived with this.
constexpr uint64_t Mix(uint64_t a, uint64_t b) {
  uint64_t x = a * 0xd1342543de82ef95 + (b + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace lockstep
