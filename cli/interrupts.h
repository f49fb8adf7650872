#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace lockstep::cli {

// While this exists, SIGINT, SIGTERM and SIGHUP set a flag, and a closed pipe or a file size limit
// fails the write, so that none of them ends the process with a check half cleaned up. Only one
// may exist at a time.
//
// Code that is blocked, as on a server that does not answer, cannot look at the flag. So the first
// signal also starts a timer, which ends the process with 128 plus the signal's number.
//
// It installs handlers and neither blocks nor ignores anything, so programs started meanwhile
// inherit nothing from it.
class Interrupts {
 public:
  enum class Role : uint8_t {
    kClient,
    // A server or a worker, which finishes its work however long that takes.
    kDaemon,
    // A pager or a debugger is using the terminal. Ctrl-C is meant for that program, so it neither
    // sets the flag nor starts the timer.
    kForeground,
  };

  explicit Interrupts(Role role = Role::kClient);
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  const std::atomic<bool>& raised() const { return raised_; }

  // Shortens the timer. For a client whose work, and so whose clean-up, is on a server.
  static void NothingToCleanUp();

  // Waits for a signal that no earlier call has consumed, and returns the number of the latest
  // signal. Returns zero after `timeout`.
  static int Await(absl::Duration timeout = absl::InfiniteDuration());

 private:
  void Catch(int signal, void (*handler)(int));

  const std::atomic<bool>& raised_;
  std::vector<std::pair<int, struct sigaction>> previous_;
};

}  // namespace lockstep::cli
