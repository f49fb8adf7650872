// A substitute for the seeded heap, which tests preload. It counts the bytes that are allocated
// while the heap is not paused, and prints the count at exit. Its blocks lie at fixed addresses, so
// the count changes only if the program's requests do.

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

constexpr size_t kArenaSize = size_t{1} << 30;
constexpr size_t kAlignment = 64;

int pauses = 0;
// Index 0 is for the seeded heap, and index 1 for allocations while that is paused.
char* arenas[2];
size_t used[2];

size_t& SizeOf(void* block) { return static_cast<size_t*>(block)[-1]; }

[[gnu::destructor]] void Report() { fprintf(stderr, "seeded heap: %zu\n", used[0]); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void LockstepPauseHeap(int change) { pauses += change; }

// NOLINTBEGIN(readability-identifier-naming,performance-no-int-to-ptr)
void* aligned_alloc(size_t /*alignment*/, size_t size) noexcept {
  const size_t which = pauses > 0 ? 1 : 0;
  if (arenas[which] == nullptr) {
    arenas[which] = static_cast<char*>(mmap(reinterpret_cast<void*>((which + 1) << 36), kArenaSize,
                                            PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  }
  void* block = arenas[which] + used[which] + kAlignment;
  used[which] += (size / kAlignment + 2) * kAlignment;
  SizeOf(block) = size;
  return block;
}

void* malloc(size_t size) noexcept { return aligned_alloc(kAlignment, size); }
void* calloc(size_t count, size_t size) noexcept { return aligned_alloc(kAlignment, count * size); }
void free(void* /*block*/) noexcept {}

void* realloc(void* old, size_t size) noexcept {
  void* block = aligned_alloc(kAlignment, size);
  if (old != nullptr) memcpy(block, old, std::min(size, SizeOf(old)));
  return block;
}
// NOLINTEND(readability-identifier-naming,performance-no-int-to-ptr)

}  // extern "C"
#pragma GCC visibility pop
