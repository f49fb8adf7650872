#include "compiler_core/run/preload/access_log.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "compiler_core/run/preload/call_stack.h"
#include "compiler_core/run/preload/carriers.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/process_state.h"
#include "compiler_core/run/preload/signals.h"

namespace lockstep::engine::preload {
namespace {

using loop::Watch;

constexpr int kMostOpenPages = 4;

bool has_handlers;

ScatteredBlock pivot;
bool is_in_other_stage;
bool has_stage_begun;
bool has_met_stage;
bool is_stopped;
// The pages are closed, and accesses are logged.
bool is_watching;
// An allocation reads this page if it is a stop, so that the handler gets the registers.
uintptr_t tripwire;
[[gnu::tls_model("initial-exec")]] thread_local uint32_t allocating_pool;
[[gnu::tls_model("initial-exec")]] thread_local bool is_probe_working;
// The pages that the present instruction has needed so far.
[[gnu::tls_model("initial-exec")]] thread_local uintptr_t open_pages[kMostOpenPages];
[[gnu::tls_model("initial-exec")]] thread_local int open_count;
[[gnu::tls_model("initial-exec")]] thread_local bool is_stepping;

const loop::Search& Search() { return Shared().loop_search; }

void Protect(uintptr_t address, size_t size, bool closed) {
  Raw(SYS_mprotect, address, size, closed ? PROT_NONE : PROT_READ | PROT_WRITE);
}

bool IsWatchedPool(uint32_t index) {
  const loop::Pool& pool = OwnLog().pools[index];
  const loop::Pool& own = OwnLog().pools[pivot.pool];
  const Watch watch = Search().watch;
  return (watch == Watch::kPool && index == pivot.pool) ||
         (watch == Watch::kCaller && pool.caller == own.caller) ||
         (watch == Watch::kSize && pool.size == own.size);
}

void CloseIfWatched(uint32_t index) {
  if (IsWatchedPool(index)) {
    Protect(kScatteredBase + index * kPoolSpan, kPoolSpan, /*closed=*/true);
    Protect(kScatteredBase + kScatteredSize - (index + 1) * kPoolSpan, kPoolSpan, /*closed=*/true);
  }
}

void SetWatching(bool wanted) {
  if (wanted == is_watching) return;
  is_watching = wanted;
  if (!wanted) return Protect(kScatteredBase, kScatteredSize, /*closed=*/false);
  if (Search().watch == Watch::kPivot)
    return Protect(pivot.address / kPage * kPage, pivot.address % kPage + pivot.size, true);
  for (uint32_t pool = 0; pool < loop::kPools; ++pool) CloseIfWatched(pool);
}

void Resume() { SetWatching(has_handlers && !is_in_other_stage && !is_stopped); }

bool IsStop(uint32_t number) {
  const auto& stops = Search().stops;
  return OwnLogNumber() == Search().process &&
         (number == Search().undo || number == Search().step ||
          std::ranges::find(stops, number) != stops.end());
}

// Returns the number of the access, counting from 1.
uint32_t Append(const loop::Access& access) {
  const uint32_t index = std::atomic_ref(OwnLog().accesses)++;
  if (index < loop::kMostAccesses) reinterpret_cast<loop::Access*>(&OwnLog() + 1)[index] = access;
  if (index + 1 >= loop::kMostAccesses) StopWatching();
  if (Search().last != 0 && OwnLogNumber() == Search().process) {
    if (index + 1 == Search().last) Raw(SYS_exit_group, 1);
    LookAtCarriers(index + 1);
  }
  return index + 1;
}

void Log(const loop::Access& access, const ScatteredBlock& block, ucontext_t& context) {
  const uint32_t number = Append(access);
  if (!IsStop(number)) return;
  if (number == Search().step) {
    is_stepping = true;
    return;
  }
  SetWatching(false);
  if (number == Search().undo) {
    is_stopped = true;
    return ApplyUndo(context);
  }
  SaveState(number, context, SaveStack(number, block));
  Resume();
}

bool OnFault(const siginfo_t& info, ucontext_t& context) {
  const auto address = reinterpret_cast<uintptr_t>(info.si_addr);
  const bool is_ours = address == tripwire || IsScattered(info.si_addr);
  // The program's own handler is passed over, since it would use the watched blocks.
  if (!is_ours || open_count == kMostOpenPages) {
    StopIntercepting(SIGSEGV);
    return true;
  }
  // A probe may read all the IR. Its work ends with a call of Resume.
  if (is_probe_working) {
    SetWatching(false);
    return true;
  }
  const uintptr_t instruction = InstructionOf(context);
  if (address == tripwire) {
    Log({allocating_pool, loop::Access::kAllocation}, {}, context);
  } else if (open_count == 0 && is_watching && !IsInLibc(instruction)) {
    const ScatteredBlock block = BlockAround(address);
    Log({block.pool, block.index, static_cast<uint16_t>(address - block.address),
         static_cast<uint16_t>(instruction % kPage)},
        block, context);
  }
  open_pages[open_count++] = address / kPage * kPage;
  Protect(address / kPage * kPage, kPage, /*closed=*/false);
  SetSingleStep(context, true);
  return true;
}

bool OnTrap(const siginfo_t& /*info*/, ucontext_t& context) {
  for (; open_count > 0; --open_count) {
    const uintptr_t page = open_pages[open_count - 1];
    if (is_watching || page == tripwire) Protect(page, kPage, /*closed=*/true);
  }
  if (is_stepping && HasNewCarrier()) {
    SetWatching(false);
    ReplaceNewCarriers(IsInLibc(InstructionOf(context)));
    Resume();
  }
  is_stepping = is_stepping && WantsStep();
  SetSingleStep(context, is_stepping);
  return true;
}

}  // namespace

void NotePivot(const ScatteredBlock& block) {
  if (Search().watch == Watch::kNothing) return;
  pivot = block;
  OwnLog().pivot_address = block.address;
  SaveStack(0, block);
  tripwire = Raw(SYS_mmap, 0, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Intercept(SIGSEGV, OnFault);
  Intercept(SIGTRAP, OnTrap);
  has_handlers = true;
  if (has_met_stage) OwnLog().stage_start = 1;
  Resume();
}

void NoteNewPool(uint32_t pool) {
  if (is_watching) CloseIfWatched(pool);
}

void NoteAllocation(uint32_t pool) {
  if (!is_watching) return;
  if (IsStop(OwnLog().accesses + 1)) {
    allocating_pool = pool;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    *reinterpret_cast<volatile char*>(tripwire) = 0;
  } else {
    Append({pool, loop::Access::kAllocation});
  }
}

void StopWatching() {
  is_stopped = true;
  Resume();
}

bool HasStageBegun() { return has_stage_begun; }

bool IsWatched(uintptr_t address) {
  if (!IsScattered(reinterpret_cast<void*>(address))) return false;
  const ScatteredBlock block = BlockAround(address);
  return Search().watch == Watch::kPivot ? block.address == pivot.address
                                         : IsWatchedPool(block.pool);
}

void NoteProbeWorking(bool is_working) {
  is_probe_working = is_working;
  if (!is_working) Resume();
}

extern "C" [[gnu::visibility("default")]] void LockstepNoteStage(const char* name, size_t size) {
  has_stage_begun = true;
  if (Search().stage == 0) return;
  is_in_other_stage = HashOfName({name, size}) != Search().stage;
  has_met_stage |= !is_in_other_stage;
  if (has_handlers && has_met_stage && OwnLog().stage_start == 0)
    OwnLog().stage_start = OwnLog().accesses + 1;
  Resume();
}

}  // namespace lockstep::engine::preload
