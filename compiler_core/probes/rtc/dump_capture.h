#pragma once

#include <mutex>

#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine {

// Redirects standard error to a file in memory while an LLVM inside this process dumps its IR
// there. A process has only one standard error, so the constructor waits until no other thread is
// capturing. Use the class while an UnseededHeap exists.
class DumpCapture {
 public:
  DumpCapture();
  DumpCapture(const DumpCapture&) = delete;
  DumpCapture& operator=(const DumpCapture&) = delete;

  bool active() const { return error_ >= 0; }

  // Restores standard error, records the dumped passes, and prints the text that was not part of a
  // dump.
  void Finish(StageWriter& writer);

 private:
  std::unique_lock<std::mutex> turn_;
  int dumps_ = -1;
  // The real standard error.
  int error_ = -1;
};

}  // namespace lockstep::engine
