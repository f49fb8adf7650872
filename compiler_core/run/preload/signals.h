#pragma once

// Lets this library see SIGSEGV and SIGTRAP before the program does.
//
// Some conditions are imposed by making an instruction fault, and then doing its work in a handler.
// The program may have a handler of its own for the same signal, or block it. So once a signal is
// intercepted, the program's action is only remembered, and is taken for each signal that no
// interceptor claims. The signal can no longer be blocked, since a fault would then be fatal.

#include <ucontext.h>

#include <csignal>

namespace lockstep::engine::preload {

// Returns whether the signal was the interceptor's own.
using Interceptor = bool (*)(const siginfo_t& info, ucontext_t& context);

// `number` is SIGSEGV or SIGTRAP. Interceptors are asked in the order in which they were added.
// `flags` are further flags for sigaction.
void Intercept(int number, Interceptor interceptor, int flags = 0);

// Gives the signal its default action, so that a faulting instruction ends the process when it is
// tried again.
void StopIntercepting(int number);

}  // namespace lockstep::engine::preload
