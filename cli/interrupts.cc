#include "cli/interrupts.h"

#include <semaphore.h>
#include <unistd.h>

#include <cerrno>

#include "absl/time/clock.h"

namespace lockstep::cli {
namespace {

// How long the process may live after a signal: if it has runs to clean up, and if it has none.
constexpr unsigned kSecondsToCleanUp = 20;
constexpr unsigned kSecondsToLeave = 3;

// Zero means no limit.
std::atomic<unsigned> grace_seconds = 0;
std::atomic<bool> interrupted = false;
std::atomic<int> last_signal = 0;
sem_t wake_up;  // Unlike a condition variable, it can be signalled from a handler.

void OnInterrupt(int signal) {
  const int saved = errno;
  last_signal = signal;
  if (!interrupted.exchange(true)) alarm(grace_seconds);
  sem_post(&wake_up);
  errno = saved;
}

void OnTimer(int /*signal*/) { _exit(128 + last_signal); }

void DoNothing(int /*signal*/) {}

}  // namespace

Interrupts::Interrupts(Role role) : raised_(interrupted) {
  interrupted = false;
  sem_init(&wake_up, 0, 0);
  grace_seconds = role == Role::kDaemon ? 0 : kSecondsToCleanUp;
  if (role == Role::kForeground) NothingToCleanUp();
  Catch(SIGALRM, OnTimer);
  Catch(SIGINT, role == Role::kForeground ? DoNothing : OnInterrupt);
  for (const int signal : {SIGTERM, SIGHUP}) Catch(signal, OnInterrupt);
  for (const int signal : {SIGPIPE, SIGXFSZ}) Catch(signal, DoNothing);
}

Interrupts::~Interrupts() {
  alarm(0);
  for (const auto& [signal, action] : previous_) sigaction(signal, &action, nullptr);
}

void Interrupts::NothingToCleanUp() { grace_seconds = kSecondsToLeave; }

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

}  // namespace lockstep::cli
