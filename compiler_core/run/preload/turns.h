#pragma once

// A process's side of the dimension `threads`. A process whose order matters puts its id into a
// slot of the control block, and waits there until the supervisor's scheduler
// (supervisor/scheduler.h) clears the slot. thread_order.h orders the threads inside a process.

#include <atomic>
#include <cstdint>

namespace lockstep::engine::preload {

// These block until the supervisor lets this process start, or touch a file that jobs race for.
void AwaitTurn();
void AwaitTurnAtFile();
// Blocks until no other job can go on.
void AwaitStandstill();

// Tells the supervisor that this process is about to block or end.
void RingSupervisor();

// While an object of this class exists, the scheduler knows that the process is in a timed sleep,
// and will go on by itself.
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
