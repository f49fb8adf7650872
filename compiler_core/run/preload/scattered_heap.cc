#include "compiler_core/run/preload/scattered_heap.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "compiler_core/run/preload/access_log.h"
#include "compiler_core/run/preload/call_stack.h"
#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

constexpr size_t kSlotsPerPool = kPoolSpan / kPage;
constexpr size_t kLargestAlignment = 1024;
constexpr size_t kLeastAlignment = 16;
// Once this many blocks have been freed, the pages of further ones go back to the system.
constexpr uint32_t kMostKeptPages = 50'000;

enum class Mode : uint8_t { kUnknown, kOn, kOff };

Mode mode = Mode::kUnknown;
loop::Log* own_log;
uint32_t own_number;
// A flag for each slot of each pool.
bool* live;
uint16_t alignments[loop::kPools];
std::atomic<uint32_t> freed;

long MapPrivate(uintptr_t address, size_t size) {
  const long mapped = Raw(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Raw(SYS_madvise, mapped, size, MADV_NOHUGEPAGE);
  return mapped;
}

// Unlike a limit on the processor's time, this also ends a deadlock.
void DieAfter(uint32_t milliseconds) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  const itimerspec when{.it_value = {milliseconds / 1000, milliseconds % 1000 * 1'000'000L}};
  if (int timer = 0; Raw(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
    Raw(SYS_timer_settime, timer, 0, &when, nullptr);
}

// The first allocation comes before the process has a second thread.
bool Start() {
  PathBuffer path;
  if (!kReadsStacks || !path.ReadLink("/proc/self/exe") ||
      BaseName(path.view()) != Shared().loop_search.program.data())
    return false;
  const long flags = MapPrivate(0, loop::kPools * kSlotsPerPool);
  if (flags < 0 || MapPrivate(kScatteredBase, kScatteredSize) != static_cast<long>(kScatteredBase))
    return false;
  live = reinterpret_cast<bool*>(flags);

  DieAfter(Shared().loop_search.milliseconds);
  own_number = Shared().loop_logs++;
  path.Clear();
  path << RunFolder() << "/" << loop::kLogFile << "." << uint64_t{own_number};
  const bool watches = Shared().loop_search.watch != loop::Watch::kNothing;
  const size_t size =
      sizeof(loop::Log) + (watches ? loop::kMostAccesses : 0) * sizeof(loop::Access);
  const long file = Raw(SYS_openat, AT_FDCWD, path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  Raw(SYS_ftruncate, file, size);
  const long address = Raw(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  Raw(SYS_close, file);
  own_log = reinterpret_cast<loop::Log*>(address);
  return address > 0;
}

// A small block stays inside one page. A larger one gets a page to spare, for its offset.
size_t StrideOf(size_t size) { return size <= kPage / 2 ? kPage : (size / kPage + 2) * kPage; }

// Returns loop::kPools if the neighbourhood of the key in the table is full.
uint32_t FindPool(uint64_t caller, size_t size, size_t alignment) {
  constexpr uint32_t kMostProbes = 64;
  const uint64_t key = Mix(Mix(Mix(Shared().loop_search.seed, caller), size), alignment) | 1;
  for (uint32_t probe = 0; probe < kMostProbes; ++probe) {
    const auto index = static_cast<uint32_t>((key / 2 + probe) % loop::kPools);
    loop::Pool& pool = own_log->pools[index];
    uint64_t found = 0;
    if (pool.key != 0 || !std::atomic_ref(pool.key).compare_exchange_strong(found, key)) {
      if (pool.key == key) return index;
      continue;
    }
    pool.caller = caller;
    pool.size = size;
    alignments[index] = alignment;
    NoteNewPool(index);
    return index;
  }
  return loop::kPools;
}

}  // namespace

loop::Log& OwnLog() { return *own_log; }
uint32_t OwnLogNumber() { return own_number; }

ScatteredBlock BlockAt(uint32_t pool, uint32_t index) {
  const loop::Search& search = Shared().loop_search;
  const auto& [key, caller, size, count] = own_log->pools[pool];
  const bool is_moved =
      key < search.moved_pool || (key == search.moved_pool && index < search.moved_index);
  const size_t stride = StrideOf(size);
  size_t start = pool * kPoolSpan + index * stride;
  if (is_moved) start = kScatteredSize - start - stride;
  const size_t room = stride == kPage ? kPage - size : kPage;
  const size_t step = std::max<size_t>(alignments[pool], kLeastAlignment);
  const size_t offset = Mix(Mix(key, index), is_moved ? 1 : 0) % room / step * step;
  return {pool, index, kScatteredBase + start + offset, size};
}

ScatteredBlock BlockAround(uintptr_t address) {
  size_t place = address - kScatteredBase;
  if (place >= kScatteredSize / 2) place = kScatteredSize - 1 - place;
  const auto pool = static_cast<uint32_t>(place / kPoolSpan);
  return BlockAt(pool, place % kPoolSpan / StrideOf(own_log->pools[pool].size));
}

bool IsLive(const ScatteredBlock& block) { return live[block.pool * kSlotsPerPool + block.index]; }

void* TakeScattered(size_t size, size_t alignment, const void* frame) {
  if (mode == Mode::kUnknown) mode = Start() ? Mode::kOn : Mode::kOff;
  if (mode == Mode::kOff || alignment > kLargestAlignment) return nullptr;
  const loop::Search& search = Shared().loop_search;
  if (search.waits_for_stage && !HasStageBegun()) return nullptr;
  const uint32_t pool = FindPool(CallerOf(frame), size, alignment);
  if (pool == loop::kPools) return nullptr;
  NoteAllocation(pool);
  const std::atomic_ref count(own_log->pools[pool].count);
  const size_t most = std::min<size_t>(search.pool_size, kPoolSpan / StrideOf(size));
  uint32_t index = count;
  do {
    if (index >= most) return nullptr;
  } while (!count.compare_exchange_weak(index, index + 1));
  live[pool * kSlotsPerPool + index] = true;
  const ScatteredBlock block = BlockAt(pool, index);
  if (own_log->pools[pool].key == search.pivot_pool && index == search.pivot_index)
    NotePivot(block);
  return reinterpret_cast<void*>(block.address);
}

void ReleaseScattered(void* block) {
  const ScatteredBlock found = BlockAround(reinterpret_cast<uintptr_t>(block));
  live[found.pool * kSlotsPerPool + found.index] = false;
  if (++freed > kMostKeptPages)
    Raw(SYS_madvise, found.address / kPage * kPage, StrideOf(found.size), MADV_DONTNEED);
}

void StopScattering() {
  if (mode == Mode::kOn) StopWatching();
  mode = Mode::kOff;
}

}  // namespace lockstep::engine::preload
