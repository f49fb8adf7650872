#pragma once

#include <atomic>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

// A lock that neither allocates nor passes through a hook. Hold it only briefly.
class SpinLock {
 public:
  void lock() {
    while (flag_.test_and_set(std::memory_order_acquire)) Raw(SYS_sched_yield);
  }
  void unlock() { flag_.clear(std::memory_order_release); }

 private:
  std::atomic_flag flag_;
};

}  // namespace lockstep::engine::preload
