#pragma once

namespace lockstep::engine {

// Makes a compiler's piped output visible to the check.
//
// The trace only sees files, so a result that goes into a pipe, as to FileCheck, would not be
// compared. If standard output is a pipe, the constructor redirects it to a file in memory.
class PipedOutput {
 public:
  PipedOutput();
  PipedOutput(const PipedOutput&) = delete;
  PipedOutput& operator=(const PipedOutput&) = delete;

  // Restores standard output. Writes the collected bytes to a temporary file, where the trace sees
  // them, and then to the pipe.
  void Release();

 private:
  int held_ = -1;
  int pipe_ = -1;
};

}  // namespace lockstep::engine
