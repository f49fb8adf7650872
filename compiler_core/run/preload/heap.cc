// The seeded heap: a malloc that gives the same addresses for the same requests and the same seed.
//
// Many compilers are nondeterministic because they iterate over a container that is sorted or
// hashed by pointer. This allocator makes such a bug appear on demand, and repeatably.
//
// The heap is a fixed range of addresses, divided into 16 regions of 256 KiB slabs. A slab holds
// blocks of one size class. A request first reuses the most recently freed block of its class.
// Otherwise it draws a region from the seed, and takes the next block of the class's current slab
// there. Blocks above 64 KiB come from glibc. The value of the dimension `heap`, called `layout`
// here, holds the seed and an Order:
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
// Each size class draws from its own random stream. So one more allocation, as for a longer path or
// another variable, does not change the regions that the other classes draw.

#include "compiler_core/run/preload/heap.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "compiler_core/run/preload/access_log.h"
#include "compiler_core/run/preload/call_stack.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/scattered_heap.h"
#include "compiler_core/run/preload/thread_order.h"
#include "compiler_core/run/stack_files.h"

// glibc 2.32 and later set this while the process has only one thread, which then needs no locks.
extern "C"
    [[gnu::weak, gnu::visibility("default")]] char single_threaded asm("__libc_single_threaded");

namespace lockstep::engine::preload {
namespace {

constexpr size_t kRegions = 16;
constexpr size_t kSlabSize = 256 << 10;

// Where the heap lies: far from where the kernel puts programs, libraries and stacks.
struct Range {
  uintptr_t base;
  size_t slabs;
};
// 1 TiB from 32 TiB on. A kernel with 52-bit addresses uses only 48 of them unless it is asked.
constexpr Range kWideRange = {uintptr_t{1} << 45, 1 << 22};
// 256 GiB from 64 GiB on, for kernels with 39 or 42 bits. With 39, programs start at 341 GiB.
constexpr Range kNarrowRange = {uintptr_t{1} << 36, 1 << 20};

// A slab's blocks start at a seeded offset below this, which varies the bits that hashes use.
constexpr size_t kSlack = 64 << 10;
// Larger blocks come from glibc's allocator.
constexpr size_t kLargest = 64 << 10;
constexpr size_t kAlignment = 16;
constexpr size_t kMostFilled = 512 << 10;

constexpr size_t kWindow = 64 << 10;
constexpr size_t kWindowsInSlab = kSlabSize / kWindow;
// Of each size class. That is 16 MiB of blocks.
constexpr uint32_t kMostSparseSlabs = 1024;
// The mirror image of a page is moved by up to this much either way. Smaller tables use only the
// hash's low bits, and would otherwise see no change at all.
constexpr size_t kJitter = 64;

// The size classes go in steps of 16 bytes up to 256, and then in four steps to each doubling.
// After these plain classes come those for aligned requests: powers of two, aligned to their size.
constexpr size_t kLinearClasses = 16;
constexpr size_t kPlainClasses = kLinearClasses + 8 * 4;
constexpr size_t kClasses = kPlainClasses + 12;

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

// The unused part of a slab. `step` is negative if the slab is filled downward.
struct Cursor {
  uintptr_t next;
  int32_t step;
  uint32_t left;
  // In a sparse slab, `left` counts the blocks of one page, and more pages may follow.
  uint32_t pages_left;
  uint32_t blocks_in_page;
};

struct SizeClass {
  std::atomic<bool> locked;
  void* free_blocks;
  uint64_t drawn;
  uint32_t slabs;
  Cursor cursors[kRegions];
};

// Empty until the first slab is mapped.
Range range;
SizeClass classes[kClasses];
std::atomic<uint32_t> slabs_used[kRegions];
// The size class of each slab, which is how free finds the size of a block.
uint8_t slab_classes[kWideRange.slabs];
// For LockstepAllocationSerial: the offset of the lowest block in each slab, or in each page of a
// sparse one, and the serial numbers of its blocks. Blocks are only numbered once `last_serial` is
// not zero.
bool is_sparse[kWideRange.slabs];
uint16_t slab_offsets[kWideRange.slabs];
uint64_t* slab_serials[kWideRange.slabs];
std::atomic<uint64_t> last_serial;
[[gnu::tls_model("initial-exec")]] thread_local int paused;
// Other libraries' fork handlers may allocate while this thread holds every lock.
[[gnu::tls_model("initial-exec")]] thread_local bool holds_all;

void Lock(SizeClass& size_class) {
  while (size_class.locked.exchange(true, std::memory_order_acquire)) {
    while (size_class.locked.load(std::memory_order_relaxed)) Raw(SYS_sched_yield);
  }
}

class Guard {
 public:
  explicit Guard(SizeClass& size_class) : size_class_(size_class) {
    if ((&single_threaded == nullptr || single_threaded == 0) && !holds_all) Lock(size_class_);
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { size_class_.locked.store(holds_all, std::memory_order_release); }

 private:
  SizeClass& size_class_;
};

bool Owns(const void* block) {
  return reinterpret_cast<uintptr_t>(block) - range.base < range.slabs * kSlabSize;
}

size_t SlabOf(const void* block) {
  return (reinterpret_cast<uintptr_t>(block) - range.base) / kSlabSize;
}

size_t ClassOfBlock(const void* block) { return slab_classes[SlabOf(block)]; }

// Zero for a block of the system's heap.
size_t SizeOfBlock(const void* block) {
  if (Owns(block)) return SizeOf(ClassOfBlock(block));
  return IsScattered(block) ? BlockAround(reinterpret_cast<uintptr_t>(block)).size : 0;
}

// Returns the index of a block in its slab. `address` may point anywhere into the block.
size_t PlaceInSlab(const void* address) {
  const size_t slab = SlabOf(address);
  const size_t size = SizeOf(ClassOfBlock(address));
  const size_t offset = reinterpret_cast<uintptr_t>(address) % kSlabSize;
  if (!is_sparse[slab]) return (offset - slab_offsets[slab]) / size;
  return offset / kWindow * (kPage / size) + (offset % kPage - slab_offsets[slab]) / size;
}

[[gnu::noinline]] void Number(void* block) {
  uint64_t*& serials = slab_serials[SlabOf(block)];
  if (serials == nullptr) {
    const size_t used = is_sparse[SlabOf(block)] ? kWindowsInSlab * kPage : kSlabSize;
    serials =
        static_cast<uint64_t*>(SystemCalloc(used / SizeOf(ClassOfBlock(block)), sizeof *serials));
  }
  if (serials != nullptr) serials[PlaceInSlab(block)] = ++last_serial;
}

// The page that a sparse slab uses in the window around `address`. A window and its mirror image
// get the same.
uintptr_t PageInWindow(uintptr_t address, uint64_t layout) {
  const size_t window = (address - range.base) / kWindow;
  const size_t ascending =
      OrderOf(layout) == Order::kDescending ? range.slabs * kWindowsInSlab - 1 - window : window;
  return address / kWindow * kWindow + Mix(SeedOf(layout), ascending) % (kWindow / kPage) * kPage;
}

// Sparse slabs take 16 times the address space, so a process with a limit on that gets none.
bool WantsSparseSlab(size_t index, uint64_t layout) {
  if (index >= kLinearClasses || classes[index].slabs >= kMostSparseSlabs ||
      (OrderOf(layout) != Order::kAscending && OrderOf(layout) != Order::kDescending))
    return false;
  static const bool has_limit = [] {
    rlimit space{};
    return Raw(SYS_prlimit64, 0, RLIMIT_AS, nullptr, &space) != 0 ||
           space.rlim_cur != RLIM_INFINITY;
  }();
  return !has_limit;
}

Cursor StartSparseSlab(size_t index, size_t slab, size_t region, uint64_t layout) {
  const size_t size = SizeOf(index);
  const uint64_t draw = Mix(Mix(SeedOf(layout), index * kRegions + region), classes[index].slabs++);
  // Both margins leave room for the mirror image, whose blocks also reach upward from their starts.
  const size_t first = size + kJitter + draw % size / kAlignment * kAlignment;
  const auto count =
      static_cast<uint32_t>((kPage - std::max(size, kJitter + kAlignment) - first) / size + 1);
  const uintptr_t start = range.base + slab * kSlabSize;
  is_sparse[slab] = true;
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

// Maps a new slab in `region` for the size class `index`. Returns false if that fails.
bool AddSlab(size_t index, size_t region, uint64_t layout) {
  // AT_RANDOM points into the first stack, which is at the top of the address space.
  if (range.slabs == 0) range = getauxval(AT_RANDOM) >> 46 != 0 ? kWideRange : kNarrowRange;
  const size_t per_region = range.slabs / kRegions;
  const size_t used = slabs_used[region]++ + Mix(SeedOf(layout), region) % (per_region / 16);
  if (used >= per_region) return false;
  size_t slab = region * per_region + used;
  if (OrderOf(layout) == Order::kDescending) slab = range.slabs - 1 - slab;

  const uintptr_t start = range.base + slab * kSlabSize;
  const long mapped = Raw(SYS_mmap, start, kSlabSize, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped != static_cast<long>(start)) {
    if (mapped > 0) Raw(SYS_munmap, mapped, kSlabSize);
    // The kernel chose another address, as it does if something else lies there.
    // Log that the heap is not under control, so that the report says so.
    static std::atomic<bool> told;
    if (mapped > 0 && !told.exchange(true)) Log(wire::Event::kOwnAllocator, {});
    return false;
  }
  slab_classes[slab] = index;
  if (WantsSparseSlab(index, layout)) {
    // A huge page would make the unused pages real.
    Raw(SYS_madvise, start, kSlabSize, MADV_NOHUGEPAGE);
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

void* TakeFresh(size_t index, uint64_t layout) {
  SizeClass& size_class = classes[index];
  const size_t region = OrderOf(layout) == Order::kPlain
                            ? 0
                            : Mix(SeedOf(layout) * kClasses + index, size_class.drawn++) % kRegions;
  Cursor& cursor = size_class.cursors[region];
  if (cursor.left == 0 && cursor.pages_left != 0) TurnPage(cursor, layout);
  if (cursor.left == 0 && !AddSlab(index, region, layout)) return nullptr;
  --cursor.left;
  return reinterpret_cast<void*>(std::exchange(cursor.next, cursor.next + cursor.step));
}

// Returns a block of the size class `index`, or null if the system's allocator has to serve the
// request. `frame` is the hook's canonical frame address, which tells who called it.
void* Take(size_t index, const void* frame) {
  const uint64_t layout = Shared().heap;
  if (threads_take_turns.load(std::memory_order_relaxed) && paused == 0 && !holds_all)
    ReachPoint(Point::kAllocation);
  if (layout == kSystemValue || paused != 0) return nullptr;
  if (Shared().loop_search.seed != 0) [[unlikely]] {
    const size_t alignment = index < kPlainClasses ? kAlignment : SizeOf(index);
    if (void* block = TakeScattered(SizeOf(index), alignment, frame)) return block;
  }
  SizeClass& size_class = classes[index];
  const Guard guard(size_class);
  void* block = size_class.free_blocks;
  if (block != nullptr) {
    size_class.free_blocks = std::exchange(*static_cast<void**>(block), nullptr);
  } else {
    block = TakeFresh(index, layout);
  }
  if (last_serial.load(std::memory_order_relaxed) != 0 && block != nullptr) Number(block);
  return block;
}

// While the allocation of uninitialised bytes is looked for, only some blocks get the pattern.
uint8_t TaggedFill(const void* frame) {
  const uint32_t end = Shared().end_of_filled_tags - 1;
  const uint32_t tag = kReadsStacks && paused == 0 ? CallerOf(frame) % kTags : kTags;
  if (tag + 1 == end) SaveStack(kAllocationFile);
  return tag < end ? Shared().heap_fill : 0;
}

// For the dimension `memory`. Of a large block only the two ends are filled, since a program may
// never touch the rest. The search for a loop watches who touches a block, so nothing is filled
// then.
void* Filled(void* block, size_t size, const void* frame) {
  const Control& control = Shared();
  if (block == nullptr || control.fills_memory == 0 || IsScattered(block)) return block;
  const uint8_t fill = control.end_of_filled_tags == 0 ? control.heap_fill : TaggedFill(frame);
  const size_t start = std::min(size, kMostFilled);
  const size_t end = std::min(size - start, kMostFilled);
  if (end != 0) memset(static_cast<char*>(block) + size - end, fill, end);
  return memset(block, fill, start);
}

// Resizes a block of glibc's, and fills what that adds.
void* ResizeSystemBlock(void* block, size_t size, const void* frame) {
  // glibc keeps a chunk's size in the word before the block. A chunk is at least a word larger.
  const size_t held = (static_cast<size_t*>(block)[-1] & ~size_t{7}) - sizeof(size_t);
  auto* resized = static_cast<char*>(SystemRealloc(block, size));
  if (resized != nullptr && size > held) Filled(resized + held, size - held, frame);
  return resized;
}

void* Allocate(size_t size, const void* frame) {
  void* block = size <= kLargest ? Take(ClassOf(size), frame) : nullptr;
  // realloc may later hand out the rest of the block.
  return block != nullptr ? Filled(block, SizeOf(ClassOf(size)), frame)
                          : Filled(SystemMalloc(size), size, frame);
}

void* AllocateAligned(size_t alignment, size_t size, const void* frame) {
  if (alignment <= kAlignment) return Allocate(size, frame);
  const size_t needed = std::max(size, alignment);
  void* block =
      needed <= kLargest ? Take(kPlainClasses + std::bit_width(needed - 1) - 5, frame) : nullptr;
  return Filled(block != nullptr ? block : SystemMemalign(alignment, size), size, frame);
}

void Release(void* block) {
  if (!Owns(block)) return IsScattered(block) ? ReleaseScattered(block) : SystemFree(block);
  SizeClass& size_class = classes[ClassOfBlock(block)];
  const Guard guard(size_class);
  *static_cast<void**>(block) = std::exchange(size_class.free_blocks, block);
}

}  // namespace

void LockHeap() {
  std::ranges::for_each(classes, Lock);
  holds_all = true;
}

void UnlockHeap() {
  holds_all = false;
  for (SizeClass& size_class : classes) size_class.locked.store(false, std::memory_order_release);
}

size_t MappingShift() {
  const uint64_t layout = Shared().heap;
  if (OrderOf(layout) == Order::kPlain) return 0;
  const size_t pairs = Mix(layout, kWideRange.base) % 2048;
  return (2 * pairs + (OrderOf(layout) == Order::kAscending ? 1 : 2)) * getpagesize();
}

void ShiftMappings() {
  if (MappingShift() != 0)
    Raw(SYS_mmap, 0, MappingShift(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

extern "C" [[gnu::visibility("default")]] void LockstepPauseHeap(int change) {
  paused += change;
  if (Shared().loop_search.seed != 0) NoteProbeWorking(paused != 0);
}

// Returns the position of a block in the order of allocation, which, unlike its address, is the
// same under every layout. The Python SDK uses it to put objects into a fixed order. Counting
// starts with the first call. Earlier blocks, and those of the system's heap, give zero.
extern "C" [[gnu::visibility("default")]] uint64_t LockstepAllocationSerial(const void* address) {
  if (last_serial == 0) last_serial = 1;
  if (!Owns(address) || slab_serials[SlabOf(address)] == nullptr) return 0;
  return slab_serials[SlabOf(address)][PlaceInSlab(address)];
}

HOOK(void*, malloc, size_t size) { return Allocate(size, __builtin_dwarf_cfa()); }

bool ServesMalloc() {
  // A program that takes the address of malloc has a PLT stub for it, whose symbol is undefined.
  // That is not an allocator of its own.
  Dl_info library{};
  void* symbol = nullptr;
  void* used = dlsym(RTLD_DEFAULT, "malloc");
  return used == reinterpret_cast<void*>(hook_malloc) ||
         dladdr1(used, &library, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
         static_cast<ElfW(Sym)*>(symbol)->st_shndx == SHN_UNDEF;
}

HOOK(void, free, void* block) { Release(block); }

HOOK(void*, calloc, size_t count, size_t each) {
  size_t size = 0;
  if (!__builtin_mul_overflow(count, each, &size) && size <= kLargest) {
    if (void* block = Take(ClassOf(size), __builtin_dwarf_cfa())) return memset(block, 0, size);
  }
  return SystemCalloc(count, each);
}

HOOK(void*, realloc, void* block, size_t size) {
  if (block == nullptr) return Allocate(size, __builtin_dwarf_cfa());
  const size_t held = SizeOfBlock(block);
  if (held == 0) return ResizeSystemBlock(block, size, __builtin_dwarf_cfa());
  if (size <= held && size > held / 4) return block;
  void* moved = nullptr;
  if (size != 0) {
    moved = Allocate(size, __builtin_dwarf_cfa());
    if (moved == nullptr) return nullptr;
    memcpy(moved, block, std::min(held, size));
  }
  Release(block);
  return moved;
}

HOOK(void*, memalign, size_t alignment, size_t size) {
  return AllocateAligned(alignment, size, __builtin_dwarf_cfa());
}
HOOK_ALIAS(aligned_alloc, memalign);

HOOK(int, posix_memalign, void** result, size_t alignment, size_t size) {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* block = AllocateAligned(alignment, size, __builtin_dwarf_cfa());
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

HOOK(size_t, malloc_usable_size, void* block) {
  const size_t held = SizeOfBlock(block);
  return held != 0 ? held : NEXT(malloc_usable_size)(block);
}

}  // namespace lockstep::engine::preload
