#pragma once

// Where the seeded heap (heap.cc) puts fresh blocks.
//
// The heap is a fixed range of addresses, divided into 16 regions of 256 KiB slabs. A slab holds
// blocks of one size class. A fresh block's region is drawn from the seed, and the block is the
// next of the class's current slab there. The value of the dimension `heap`, called `layout` here,
// holds the seed and an Order:
// - kPlain uses only one region. It is the layout of runs that hold the heap still.
// - kAscending scatters blocks over all regions, since a table that hashes addresses would not
//   notice a mere swap of neighbours.
// - kDescending mirrors the ascending heap of the same seed, so any two blocks compare the other
//   way round.
// - kShuffled also scatters, and draws the direction of each slab.
//
// A mirror image alone does not turn a hash table round. LLVM and MLIR hash an address p as
// (p >> 4) ^ (p >> 9), which stays the same if all bits are inverted. So in these two layouts the
// first slabs of small blocks are *sparse*: they use one page in each window of 64 KiB. The windows
// and the blocks in a page are mirrored, but the page has the same place in its window. That keeps
// bits 12 to 15, and so inverts the hash's top bits in tables of 16 to 128 buckets.
//
// Instructions, blocks, functions and operations take 64 to 256 bytes. In the first sparse slabs
// each block of such a size gets a *line* of 256 bytes to itself. Lines are mirrored, bit 12 is
// inverted too, and the place in a line is kept. That inverts all of the hash's seven low bits,
// also for a pointer into the middle of a block. So in a table of up to 128 buckets two such keys
// change places unless they collide.
//
// The tables of libstdc++ start with 13 buckets, and list their keys by age unless two collide that
// were not inserted one after the other. So a block's place in its line is chosen to make the
// ascending heap use only three of those buckets, where the block's size leaves room. The mirror
// image uses all.
//
// Each size class draws from its own random stream. So one more allocation, as for a longer path or
// another variable, does not change the regions that the other classes draw.

#include <bit>
#include <cstddef>
#include <cstdint>

namespace lockstep::engine::preload {

inline constexpr size_t kSlabSize = 256 << 10;

// Where the heap lies: far from where the kernel puts programs, libraries and stacks.
struct Range {
  uintptr_t base;
  size_t slabs;
};
// 1 TiB from 32 TiB on. A kernel with 52-bit addresses uses only 48 of them unless it is asked.
inline constexpr Range kWideRange = {uintptr_t{1} << 45, 1 << 22};
// 256 GiB from 64 GiB on, for kernels with 39 or 42 bits. With 39, programs start at 341 GiB.
inline constexpr Range kNarrowRange = {uintptr_t{1} << 36, 1 << 20};

// Larger blocks come from glibc's allocator.
inline constexpr size_t kLargest = 64 << 10;
inline constexpr size_t kAlignment = 16;

// The size classes go in steps of 16 bytes up to 256, and then in four steps to each doubling.
// After these plain classes come those for aligned requests: powers of two, aligned to their size.
inline constexpr size_t kLinearClasses = 16;
inline constexpr size_t kPlainClasses = kLinearClasses + 8 * 4;
inline constexpr size_t kClasses = kPlainClasses + 12;

constexpr size_t ClassOf(size_t size) {
  if (size <= 256) return size == 0 ? 0 : (size - 1) / 16;
  const size_t bits = std::bit_width(size - 1);
  return kLinearClasses + (bits - 9) * 4 + (((size - 1) >> (bits - 3)) & 3);
}

constexpr size_t SizeOf(size_t index) {
  if (index < kLinearClasses) return (index + 1) * 16;
  if (index >= kPlainClasses) return size_t{32} << (index - kPlainClasses);
  index -= kLinearClasses;
  return (5 + index % 4) << (6 + index / 4);
}

static_assert(ClassOf(kLargest) == kPlainClasses - 1 && SizeOf(kPlainClasses - 1) == kLargest);
static_assert(SizeOf(ClassOf(257)) == 320 && SizeOf(kClasses - 1) == kLargest);

// Empty until the first slab is mapped.
inline constinit Range range{};
// The size class of each slab, which is how free finds the size of a block.
inline constinit uint8_t slab_classes[kWideRange.slabs]{};

inline bool Owns(const void* block) {
  return reinterpret_cast<uintptr_t>(block) - range.base < range.slabs * kSlabSize;
}

inline size_t SlabOf(const void* block) {
  return (reinterpret_cast<uintptr_t>(block) - range.base) / kSlabSize;
}

inline size_t ClassOfBlock(const void* block) { return slab_classes[SlabOf(block)]; }

// Returns null if no slab can be mapped. Call this with the lock of the size class `index`.
void* TakeFresh(size_t index, uint64_t layout);

// Returns the index of a block in its slab. `address` may point anywhere into the block.
size_t PlaceInSlab(const void* address);
// How many such indexes the slab has at most.
size_t PlacesInSlab(const void* address);

// Unmaps the unused pages of the sparse slabs, and makes no more of those. Call this with all
// locks.
void EndSparseSlabs(uint64_t layout);

}  // namespace lockstep::engine::preload
