#pragma once

#include <atomic>
#include <csignal>
#include <utility>
#include <vector>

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

  // Returns once the flag is set.
  void Wait() const;

 private:
  void Catch(int signal, void (*handler)(int));

  const std::atomic<bool>& raised_;
  std::vector<std::pair<int, struct sigaction>> previous_;
};

}  // namespace lockstep
