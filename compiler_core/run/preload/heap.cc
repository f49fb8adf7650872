// The seeded heap: a malloc that gives the same addresses for the same requests and the same seed.
//
// Many compilers are nondeterministic because they iterate over a container that is sorted or
// hashed by pointer. This allocator makes such a bug appear on demand, and repeatably.
// A request first reuses the most recently freed block of its size class, and otherwise gets a
// fresh one from slabs.h. Blocks above 64 KiB come from glibc.

#include "compiler_core/run/preload/heap.h"

#include <link.h>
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
#include "compiler_core/run/preload/slabs.h"
#include "compiler_core/run/preload/thread_order.h"
#include "compiler_core/run/stack_files.h"

// glibc 2.32 and later set this while the process has only one thread, which then needs no locks.
extern "C"
    [[gnu::weak, gnu::visibility("default")]] char single_threaded asm("__libc_single_threaded");

namespace lockstep::engine::preload {
namespace {

constexpr size_t kMostFilled = 512 << 10;

struct SizeClass {
  std::atomic<bool> locked;
  void* free_blocks;
};

SizeClass classes[kClasses];
// For LockstepAllocationSerial: the serial numbers of each slab's blocks. Blocks are only numbered
// once `last_serial` is not zero.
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

// Zero for a block of the system's heap.
size_t SizeOfBlock(const void* block) {
  if (Owns(block)) return SizeOf(ClassOfBlock(block));
  return IsScattered(block) ? BlockAround(reinterpret_cast<uintptr_t>(block)).size : 0;
}

[[gnu::noinline]] void Number(void* block) {
  uint64_t*& serials = slab_serials[SlabOf(block)];
  if (serials == nullptr)
    serials = static_cast<uint64_t*>(SystemCalloc(PlacesInSlab(block), sizeof *serials));
  if (serials != nullptr) serials[PlaceInSlab(block)] = ++last_serial;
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

// The unused pages of sparse slabs would count against a limit on the address space.
HOOK(int, prlimit, pid_t process, int resource, const void* limit, void* old) {
  if (resource == RLIMIT_AS && limit != nullptr && process == 0 && InRun()) {
    LockHeap();
    EndSparseSlabs(Shared().heap);
    UnlockHeap();
  }
  return NEXT(prlimit)(process, resource, limit, old);
}
HOOK_ALIAS(prlimit64, prlimit);

HOOK(int, setrlimit, int resource, const void* limit) {
  return hook_prlimit(0, resource, limit, nullptr);
}
HOOK_ALIAS(setrlimit64, setrlimit);

}  // namespace lockstep::engine::preload
