#pragma once

#include <atomic>
#include <csignal>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace lockstep {

// While this exists, SIGINT, SIGTERM and SIGHUP set a flag, and a closed pipe or a file size limit
// fails the write, so that none of them ends the process with a check half cleaned up. Only one
// may exist at a time.
//
// It installs handlers and neither blocks nor ignores anything, so programs started meanwhile
// inherit nothing from it.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  const std::atomic<bool>& raised() const { return raised_; }

  // Returns the last signal that came since the call before, or after `timeout` zero.
  static int Await(absl::Duration timeout = absl::InfiniteDuration());

 private:
  void Catch(int signal, void (*handler)(int));

  const std::atomic<bool>& raised_;
  std::vector<std::pair<int, struct sigaction>> previous_;
};

}  // namespace lockstep
