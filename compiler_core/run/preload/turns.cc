#include "compiler_core/run/preload/turns.h"

#include <linux/futex.h>
#include <pthread.h>

#include <ctime>
#include <new>
#include <span>

#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

// Only the first threads are delayed, so that a large pool starts quickly.
constexpr uint32_t kDelayedThreads = 8;
constexpr long kThreadStep = 4'000'000;  // Nanoseconds.

std::atomic<uint32_t> threads_started;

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

void Pause(long nanoseconds) {
  const SleepNotice notice;
  const timespec length{0, nanoseconds};
  Raw(SYS_nanosleep, &length, nullptr);
}

struct DelayedStart {
  void* (*function)(void*);
  void* argument;
  long delay;
};

void* StartAfterDelay(void* pointer) {
  const DelayedStart start = *static_cast<DelayedStart*>(pointer);
  SystemFree(pointer);
  Pause(start.delay);
  return start.function(start.argument);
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

// Biases the order of the first threads. For an ascending order the creator pauses, so each new
// thread gets a head start. For the other orders each thread starts after a delay.
HOOK(int, pthread_create, pthread_t* thread, const pthread_attr_t* attributes,
     void* (*function)(void*), void* argument) {
  const uint32_t index = threads_started++;
  if (index == 0) Log(wire::Event::kThread, {});
  const uint64_t value = Shared().threads;
  const Order order = OrderOf(value);
  if (order == Order::kPlain || index >= kDelayedThreads) {
    return NEXT(pthread_create)(thread, attributes, function, argument);
  }
  if (order == Order::kAscending) {
    const int result = NEXT(pthread_create)(thread, attributes, function, argument);
    Pause(kThreadStep);
    return result;
  }
  // Multiplying by an odd number modulo 8 is a permutation, so each thread gets a different delay.
  const uint64_t place = order == Order::kDescending
                             ? kDelayedThreads - index
                             : ((Mix(value, 0) | 1) * index + Mix(value, 1)) % kDelayedThreads;
  void* memory = SystemMalloc(sizeof(DelayedStart));
  if (memory == nullptr) return EAGAIN;
  new (memory) DelayedStart{function, argument, static_cast<long>(place) * kThreadStep};
  const int result = NEXT(pthread_create)(thread, attributes, StartAfterDelay, memory);
  if (result != 0) SystemFree(memory);
  return result;
}

}  // namespace lockstep::engine::preload
