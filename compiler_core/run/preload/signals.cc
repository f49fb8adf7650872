#include "compiler_core/run/preload/signals.h"

#include <array>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

struct Taken {
  std::array<Interceptor, 4> interceptors;
  size_t count;
  // What the program has asked for.
  struct sigaction action;
};

Taken faults;
Taken traps;

Taken* Find(int number) {
  Taken& taken = number == SIGSEGV ? faults : traps;
  return (number == SIGSEGV || number == SIGTRAP) && taken.count != 0 ? &taken : nullptr;
}

template <typename SetMask>
int WithoutTakenSignals(int how, const sigset_t* signals, SetMask set_mask) {
  if (signals == nullptr || how == SIG_UNBLOCK) return set_mask(signals);
  sigset_t rest = *signals;
  for (const int number : {SIGSEGV, SIGTRAP}) {
    if (Find(number) != nullptr) sigdelset(&rest, number);
  }
  return set_mask(&rest);
}

void Dispatch(int number, siginfo_t* info, void* context) {
  Taken& taken = number == SIGSEGV ? faults : traps;
  for (size_t i = 0; i < taken.count; ++i) {
    if (taken.interceptors[i](*info, *static_cast<ucontext_t*>(context))) return;
  }
  const struct sigaction action = taken.action;
  if ((action.sa_flags & SA_RESETHAND) != 0) taken.action = {};
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    if (action.sa_handler == SIG_IGN && info->si_code <= 0) return;
    StopIntercepting(number);
    raise(number);
  } else if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
}

}  // namespace

HOOK(int, sigaction, int number, const struct sigaction* action, struct sigaction* old) {
  Taken* taken = Find(number);
  if (taken == nullptr && action == nullptr) return NEXT(sigaction)(number, action, old);
  if (taken == nullptr) {
    return WithoutTakenSignals(SIG_BLOCK, &action->sa_mask, [&](const sigset_t* rest) {
      struct sigaction unblocking = *action;
      unblocking.sa_mask = *rest;
      return NEXT(sigaction)(number, &unblocking, old);
    });
  }
  const struct sigaction before = taken->action;
  if (action != nullptr) taken->action = *action;
  if (old != nullptr) *old = before;
  return 0;
}

#define HOOK_SIGNAL(name, flags)                                     \
  HOOK(sighandler_t, name, int number, sighandler_t handler) {       \
    if (Find(number) == nullptr) return NEXT(name)(number, handler); \
    struct sigaction action{};                                       \
    action.sa_handler = handler;                                     \
    action.sa_flags = static_cast<int>(flags);                       \
    hook_sigaction(number, &action, &action);                        \
    return action.sa_handler;                                        \
  }
HOOK_SIGNAL(signal, 0)
HOOK_SIGNAL(__sysv_signal, SA_RESETHAND)

HOOK(int, sigprocmask, int how, const sigset_t* signals, sigset_t* old) {
  return WithoutTakenSignals(
      how, signals, [&](const sigset_t* rest) { return NEXT(sigprocmask)(how, rest, old); });
}

HOOK(int, pthread_sigmask, int how, const sigset_t* signals, sigset_t* old) {
  const ErrnoKeeper keeper;
  return hook_sigprocmask(how, signals, old) == 0 ? 0 : errno;
}

void Intercept(int number, Interceptor interceptor, int flags) {
  Taken& taken = number == SIGSEGV ? faults : traps;
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_NODEFER | flags;
  action.sa_sigaction = Dispatch;
  NEXT(sigaction)(number, &action, taken.count == 0 ? &taken.action : nullptr);
  taken.interceptors[taken.count++] = interceptor;
  sigaddset(&action.sa_mask, number);
  hook_sigprocmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
}

void StopIntercepting(int number) {
  const struct sigaction usual{};
  NEXT(sigaction)(number, &usual, nullptr);
}

}  // namespace lockstep::engine::preload
