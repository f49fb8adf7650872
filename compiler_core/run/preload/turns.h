#pragma once

// A process's side of the forced order. The supervisor decides: see supervisor/scheduler.h.

#include <atomic>
#include <cstdint>

namespace lockstep::engine::preload {

// Blocks until the supervisor lets this process go on.
void AwaitTurn();

// Tells the supervisor that this process is about to block or end.
void RingSupervisor();

// While one lives, the supervisor takes this process to be at work, though it sleeps.
class SleepNotice {
 public:
  SleepNotice();
  SleepNotice(const SleepNotice&) = delete;
  SleepNotice& operator=(const SleepNotice&) = delete;
  ~SleepNotice();

 private:
  std::atomic<int32_t>* slot_;
};

}  // namespace lockstep::engine::preload
