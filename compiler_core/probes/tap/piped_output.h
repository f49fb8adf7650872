#pragma once

namespace lockstep::engine {

// If standard output is a pipe, as to FileCheck, this holds back what children write there, so that
// it can count as the compiler's result.
class PipedOutput {
 public:
  PipedOutput();
  PipedOutput(const PipedOutput&) = delete;
  PipedOutput& operator=(const PipedOutput&) = delete;

  // Shows it to the run, and sends it on its way.
  void Release();

 private:
  int held_ = -1;
  int pipe_ = -1;
};

}  // namespace lockstep::engine
