#pragma once

// The scattered heap: a malloc for finding the loop that follows addresses (run/loop_search.h).
//
// Each block has pages of its own, at an address that depends only on the seed, its pool and its
// index. No address is used twice. A block has a second address too, in a mirror image of the heap
// and at another offset in its page, which it takes if the engine moves it. So two runs can differ
// in the address of a single block.

#include <cstddef>
#include <cstdint>

#include "compiler_core/run/loop_search.h"

namespace lockstep::engine::preload {

inline constexpr uintptr_t kScatteredBase = uintptr_t{0x3000} << 32;
inline constexpr size_t kPoolSpan = size_t{1} << 28;
inline constexpr size_t kScatteredSize = 2 * loop::kPools * kPoolSpan;
inline constexpr size_t kPage = 4096;

inline bool IsScattered(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - kScatteredBase < kScatteredSize;
}

// Returns null if the ordinary heap has to serve the request. `frame` is the canonical frame
// address of the hook that the program called.
void* TakeScattered(size_t size, size_t alignment, const void* frame);
void ReleaseScattered(void* block);
// A forked child leaves the search to its parent.
void StopScattering();

struct ScatteredBlock {
  uint32_t pool;
  uint32_t index;
  uintptr_t address;
  size_t size;
};

// The block that has the page of `address`.
ScatteredBlock BlockAround(uintptr_t address);
ScatteredBlock BlockAt(uint32_t pool, uint32_t index);
bool IsLive(const ScatteredBlock& block);

// This process's log, and its number. Only valid once the heap has served a block.
loop::Log& OwnLog();
uint32_t OwnLogNumber();

}  // namespace lockstep::engine::preload
