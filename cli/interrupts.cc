#include "cli/interrupts.h"

#include <semaphore.h>

#include <cerrno>

#include "absl/time/clock.h"

namespace lockstep {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int> last_signal = 0;
sem_t wake_up;  // Unlike a condition variable, it can be signalled from a handler.

void OnInterrupt(int signal) {
  const int saved = errno;
  last_signal = signal;
  interrupted = true;
  sem_post(&wake_up);
  errno = saved;
}

void DoNothing(int /*signal*/) {}

}  // namespace

Interrupts::Interrupts() : raised_(interrupted) {
  interrupted = false;
  sem_init(&wake_up, 0, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) Catch(signal, OnInterrupt);
  for (const int signal : {SIGPIPE, SIGXFSZ}) Catch(signal, DoNothing);
}

Interrupts::~Interrupts() {
  for (const auto& [signal, action] : previous_) sigaction(signal, &action, nullptr);
}

int Interrupts::Await(absl::Duration timeout) {
  const timespec deadline = absl::ToTimespec(absl::Now() + timeout);
  while (sem_timedwait(&wake_up, &deadline) != 0) {
    if (errno != EINTR) return 0;
  }
  return last_signal;
}

void Interrupts::Catch(int signal, void (*handler)(int)) {
  struct sigaction old{};
  sigaction(signal, nullptr, &old);
  if (signal == SIGHUP && old.sa_handler == SIG_IGN) return;  // Under nohup.
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
  previous_.emplace_back(signal, old);
}

}  // namespace lockstep
