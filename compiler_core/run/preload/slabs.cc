#include "compiler_core/run/preload/slabs.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/spin_lock.h"

namespace lockstep::engine::preload {
namespace {

constexpr size_t kRegions = 16;
constexpr size_t kSlabsAtOnce = 8;
// A slab's blocks start at a seeded offset below this, which varies the bits that hashes use.
constexpr size_t kSlack = 64 << 10;

constexpr size_t kPage = 4096;
constexpr size_t kWindow = 64 << 10;
constexpr size_t kWindowsInSlab = kSlabSize / kWindow;
// Of each size class. That is 8 MiB of pages.
constexpr uint32_t kMostSparseSlabs = 512;
constexpr size_t kLine = 256;
// Lines would waste too much memory on smaller blocks.
constexpr size_t kSmallestInLine = 64;
// Of each size class. That is 8,192 blocks. Lines in all sparse slabs cost 3 to 6% in page faults,
// and a compile that needs more has many tables in which a bug can show.
constexpr uint32_t kMostSlabsWithLines = 128;
// The mirror image of a page without lines is moved by up to this much either way. Smaller tables
// use only the hash's low bits, and would otherwise see no change at all.
constexpr size_t kJitter = 64;

// The unused part of a slab. `step` is negative if the slab is filled downward.
struct Cursor {
  uintptr_t next;
  int32_t step;
  uint32_t left;
  // In a sparse slab, `left` counts the blocks of one page, and more pages may follow.
  uint32_t pages_left;
  uint32_t blocks_in_page;
};

struct Region {
  // It is only ever held inside the lock of a size class, and so never across a fork.
  SpinLock lock;
  uint32_t slabs;
};

struct ClassSlabs {
  uint64_t drawn;
  uint32_t slabs;
  // The bucket that PlaceInLine last aimed at.
  uint32_t bucket;
  Cursor cursors[kRegions];
};

ClassSlabs classes[kClasses];
Region regions[kRegions];
bool is_sparse[kWideRange.slabs];
bool has_lines[kWideRange.slabs];
bool have_sparse_ended;
// The offset of the lowest block in each slab, or in each page of a sparse one.
uint16_t slab_offsets[kWideRange.slabs];

bool HasLines(uintptr_t address) { return has_lines[SlabOf(reinterpret_cast<void*>(address))]; }

// The distance between neighbouring places in the slab of `block`.
size_t StrideOf(const void* block) {
  return has_lines[SlabOf(block)] ? kLine : SizeOf(ClassOfBlock(block));
}

// The page that a sparse slab uses in the window around `address`. A window and its mirror image
// get the same, unless the slab has lines. Those keep bit 7 of an address, which LLVM's hash
// combines with bit 12, so the mirror image inverts bit 12.
uintptr_t PageInWindow(uintptr_t address, uint64_t layout) {
  const bool descends = OrderOf(layout) == Order::kDescending;
  const size_t window = (address - range.base) / kWindow;
  const size_t ascending = descends ? range.slabs * kWindowsInSlab - 1 - window : window;
  size_t page = Mix(SeedOf(layout), ascending) % (kWindow / kPage);
  if (descends && HasLines(address)) page ^= 1;
  return address / kWindow * kWindow + page * kPage;
}

// Sparse slabs take 16 times the address space, so a process with a limit on that gets none.
bool WantsSparseSlab(size_t index, uint64_t layout) {
  if (index >= kLinearClasses || getauxval(AT_PAGESZ) != kPage ||
      classes[index].slabs >= kMostSparseSlabs || have_sparse_ended ||
      (OrderOf(layout) != Order::kAscending && OrderOf(layout) != Order::kDescending))
    return false;
  static const bool has_limit = [] {
    rlimit space{};
    return Raw(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &space) != 0 ||
           space.rlim_cur != RLIM_INFINITY;
  }();
  return !has_limit;
}

// The first page begins at a seeded line, or the first blocks of all slabs would often collide.
Cursor StartLines(uintptr_t start, uint64_t draw, uint64_t layout) {
  constexpr uint32_t kLines = kPage / kLine;
  const uint32_t left = 1 + draw % kLines;
  if (OrderOf(layout) == Order::kAscending)
    return {PageInWindow(start, layout) + (kLines - left) * kLine, kLine, left, kWindowsInSlab - 1,
            kLines};
  return {PageInWindow(start + kSlabSize - kWindow, layout) + (left - 1) * kLine, -int32_t{kLine},
          left, kWindowsInSlab - 1, kLines};
}

// Where a fresh block of the size class `index` begins in `line`. It aims at one of three buckets,
// and never at that of the block before.
size_t PlaceInLine(uintptr_t line, size_t index, uint64_t draw, uint64_t layout) {
  constexpr size_t kBuckets = 13;
  // Both layouts must choose the same place, so work with the line's address in the ascending heap.
  // Mirroring inverts the bits of a line's offset from bit 8 on, except bits 13 to 15.
  if (OrderOf(layout) == Order::kDescending)
    line = range.base + ((line - range.base) ^ (range.slabs * kSlabSize - kLine) ^ 0xe000);
  uint32_t& bucket = classes[index].bucket;
  bucket = (bucket + 1 + (draw >> 63)) % 3;
  // Addresses are multiples of kAlignment, so two share a bucket just if their quotients do.
  const size_t steps = (bucket + kBuckets - line / kAlignment % kBuckets) % kBuckets;
  return steps % ((kLine - SizeOf(index)) / kAlignment + 1) * kAlignment;
}

Cursor StartSparseSlab(size_t index, size_t slab, size_t region, uint64_t layout) {
  const size_t size = SizeOf(index);
  const uint64_t draw = Mix(Mix(SeedOf(layout), index * kRegions + region), classes[index].slabs++);
  const uintptr_t start = range.base + slab * kSlabSize;
  is_sparse[slab] = true;
  has_lines[slab] = size >= kSmallestInLine && classes[index].slabs <= kMostSlabsWithLines;
  if (has_lines[slab]) return StartLines(start, draw, layout);
  // Both margins leave room for the mirror image, whose blocks also reach upward from their starts.
  const size_t first = size + kJitter + draw % size / kAlignment * kAlignment;
  const auto count =
      static_cast<uint32_t>((kPage - std::max(size, kJitter + kAlignment) - first) / size + 1);
  if (OrderOf(layout) == Order::kAscending) {
    slab_offsets[slab] = first;
    return {PageInWindow(start, layout) + first, static_cast<int32_t>(size), count,
            kWindowsInSlab - 1, count};
  }
  const size_t jitter = (draw >> 32) % (2 * kJitter) / kAlignment * kAlignment;
  const size_t mirrored = kPage - kAlignment - first + jitter - kJitter;
  slab_offsets[slab] = mirrored - (count - 1) * size;
  return {PageInWindow(start + kSlabSize - kWindow, layout) + mirrored, -static_cast<int32_t>(size),
          count, kWindowsInSlab - 1, count};
}

void TurnPage(Cursor& cursor, uint64_t layout) {
  const uintptr_t first = cursor.next - intptr_t{cursor.step} * cursor.blocks_in_page;
  cursor.next =
      PageInWindow(cursor.step > 0 ? first + kWindow : first - kWindow, layout) + first % kPage;
  cursor.left = cursor.blocks_in_page;
  --cursor.pages_left;
}

// Maps the slabs from `first` on. Returns false if that fails.
bool MapSlabs(size_t first) {
  constexpr size_t kSize = kSlabsAtOnce * kSlabSize;
  const uintptr_t start = range.base + first * kSlabSize;
  const long mapped = Raw(SYS_mmap, start, kSize, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == static_cast<long>(start)) {
    // A huge page would make the unused pages real.
    Raw(SYS_madvise, start, kSize, MADV_NOHUGEPAGE);
    return true;
  }
  if (mapped > 0) Raw(SYS_munmap, mapped, kSize);
  // The kernel chose another address, as it does if something else lies there.
  // Log that the heap is not under control, so that the report says so.
  static std::atomic<bool> told;
  if (mapped > 0 && !told.exchange(true)) Log(wire::Event::kOwnAllocator, {});
  return false;
}

// The next slab of a region, or nothing if none can be mapped.
std::optional<size_t> TakeSlab(size_t region, uint64_t layout) {
  // AT_RANDOM points into the first stack, which is at the top of the address space.
  if (range.slabs == 0) range = getauxval(AT_RANDOM) >> 46 != 0 ? kWideRange : kNarrowRange;
  const size_t per_region = range.slabs / kRegions;
  const bool descends = OrderOf(layout) == Order::kDescending;
  Region& own = regions[region];
  const std::scoped_lock guard(own.lock);
  const size_t place = own.slabs + Mix(SeedOf(layout), region) % (per_region / 16);
  size_t slab = region * per_region + place;
  if (descends) slab = range.slabs - 1 - slab;
  const bool is_mapped =
      own.slabs % kSlabsAtOnce != 0 ||
      (place + kSlabsAtOnce <= per_region && MapSlabs(descends ? slab + 1 - kSlabsAtOnce : slab));
  if (is_mapped) ++own.slabs;
  return is_mapped ? std::optional(slab) : std::nullopt;
}

// Gives the size class `index` a new slab in `region`. Returns false if that fails.
bool AddSlab(size_t index, size_t region, uint64_t layout) {
  const std::optional<size_t> taken = TakeSlab(region, layout);
  if (!taken) return false;
  const size_t slab = *taken;
  const uintptr_t start = range.base + slab * kSlabSize;
  slab_classes[slab] = index;
  if (WantsSparseSlab(index, layout)) {
    classes[index].cursors[region] = StartSparseSlab(index, slab, region, layout);
    return true;
  }

  const size_t size = SizeOf(index);
  const uint64_t draw = Mix(Mix(layout, index), classes[index].slabs++);
  const size_t offset = draw % kSlack & ~((index < kPlainClasses ? kAlignment : size) - 1);
  slab_offsets[slab] = offset;
  const auto count = static_cast<uint32_t>((kSlabSize - kSlack) / size);
  const bool downward = OrderOf(layout) == Order::kDescending ||
                        (OrderOf(layout) == Order::kShuffled && draw >> 63 != 0);
  classes[index].cursors[region] = {start + offset + (downward ? (count - 1) * size : 0),
                                    static_cast<int32_t>(downward ? -size : size), count};
  return true;
}

}  // namespace

void* TakeFresh(size_t index, uint64_t layout) {
  ClassSlabs& size_class = classes[index];
  const uint64_t draw = OrderOf(layout) == Order::kPlain
                            ? 0
                            : Mix(SeedOf(layout) * kClasses + index, size_class.drawn++);
  const size_t region = draw % kRegions;
  Cursor& cursor = size_class.cursors[region];
  if (cursor.left == 0 && cursor.pages_left != 0) TurnPage(cursor, layout);
  if (cursor.left == 0 && !AddSlab(index, region, layout)) return nullptr;
  --cursor.left;
  uintptr_t block = std::exchange(cursor.next, cursor.next + cursor.step);
  if (HasLines(block)) block += PlaceInLine(block, index, draw, layout);
  return reinterpret_cast<void*>(block);
}

size_t PlaceInSlab(const void* address) {
  const size_t slab = SlabOf(address);
  const size_t size = StrideOf(address);
  const size_t offset = reinterpret_cast<uintptr_t>(address) % kSlabSize;
  if (!is_sparse[slab]) return (offset - slab_offsets[slab]) / size;
  return offset / kWindow * (kPage / size) + (offset % kPage - slab_offsets[slab]) / size;
}

size_t PlacesInSlab(const void* address) {
  return (is_sparse[SlabOf(address)] ? kWindowsInSlab * kPage : kSlabSize) / StrideOf(address);
}

void EndSparseSlabs(uint64_t layout) {
  if (std::exchange(have_sparse_ended, true)) return;
  for (size_t slab = 0; slab < range.slabs; ++slab) {
    for (size_t i = 0; is_sparse[slab] && i < kWindowsInSlab; ++i) {
      const uintptr_t window = range.base + slab * kSlabSize + i * kWindow;
      const uintptr_t page = PageInWindow(window, layout);
      Raw(SYS_munmap, window, page - window);
      Raw(SYS_munmap, page + kPage, window + kWindow - page - kPage);
    }
  }
}

}  // namespace lockstep::engine::preload
