#include "compiler_core/run/preload/turns.h"

#include <linux/futex.h>

#include <span>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

// Writes `self` into a free slot, and returns the slot. Returns null if all are taken.
std::atomic<int32_t>* TakeSlot(std::span<std::atomic<int32_t>> slots, int self) {
  for (std::atomic<int32_t>& slot : slots) {
    if (int32_t empty = 0; slot.compare_exchange_strong(empty, self)) return &slot;
  }
  return nullptr;
}

void Ring() {
  ++Shared().doorbell;
  Raw(SYS_futex, &Shared().doorbell, FUTEX_WAKE, 1);
}

void WaitInSlot(int self) {
  if (Shared().threads == kSystemValue) return;
  std::atomic<int32_t>* slot = TakeSlot(Shared().waiting, self);
  if (slot == nullptr) return;
  // Wake the supervisor even if the ordering has ended in the meantime, since only it frees the
  // slot.
  Ring();
  while (slot->load() == self) Raw(SYS_futex, slot, FUTEX_WAIT, self, nullptr);
}

}  // namespace

void AwaitTurn() { WaitInSlot(RealProcessId()); }

void AwaitTurnAtFile() { WaitInSlot(-RealProcessId()); }

void AwaitStandstill() { WaitInSlot(-(RealProcessId() | Control::kDelayed)); }

void RingSupervisor() {
  if (Shared().threads != kSystemValue) Ring();
}

// Ends the forced order for the rest of the run.
extern "C" [[gnu::visibility("default")]] void LockstepEndTurns() {
  Shared().threads = kSystemValue;
}

SleepNotice::SleepNotice() : slot_(TakeSlot(Shared().sleeping, RealProcessId())) {}

SleepNotice::~SleepNotice() {
  if (slot_ != nullptr) slot_->store(0);
}

}  // namespace lockstep::engine::preload
