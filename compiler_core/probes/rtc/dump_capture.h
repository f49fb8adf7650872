#pragma once

#include <mutex>

#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine {

// Takes over standard error while an LLVM inside this process dumps its IR there. A process has one
// standard error, so other threads wait for their turn. Use it under an UnseededHeap.
class DumpCapture {
 public:
  DumpCapture();
  DumpCapture(const DumpCapture&) = delete;
  DumpCapture& operator=(const DumpCapture&) = delete;

  bool active() const { return error_ >= 0; }

  // Records the passes, gives standard error back, and prints there what was no dump.
  void Finish(StageWriter& writer);

 private:
  std::unique_lock<std::mutex> turn_;
  int dumps_ = -1;
  // The real standard error.
  int error_ = -1;
};

}  // namespace lockstep::engine
