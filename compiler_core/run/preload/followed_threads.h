#pragma once

// Makes the threads of a followed program (follower.h) take turns, in the orders of thread_order.h.
//
// Every system call stops its thread anyway. So the follower lets only one thread go on, and holds
// the others at their next stop. Once all that are not held are asleep in the kernel, it chooses
// the next. A thread that computes for long without a call is left to run beside the next one.
//
// Go schedules its goroutines by itself, so its threads run freely. To hold them still, as the
// search for a cause may ask, the program is shown a single CPU. Only Go's monitor, its first new
// thread, is held for a moment while others compute. On a busy machine it would preempt them, and
// the scheduler would then draw from the generator that also seeds maps.

#include <cstdint>

#include "compiler_core/run/preload/elf_program.h"

namespace lockstep::engine::preload {

// Call this when the followed process has executed a program.
void StartTurns(ProgramKind kind);
bool FollowsGo();
bool IsShownOneCpu();

// `thread` has stopped and could go on. `call` is the system call that it is about to make, or -1.
// If this returns true, the thread is left stopped, and AwaitStop resumes it in its turn.
bool HoldThread(int thread, int64_t call);
// The same for a thread that has just created another.
bool HoldCreator(int thread, int created_thread);
void ForgetThread(int thread);

// As wait4 for any followed thread. While a thread is held, this calls `meanwhile` again and again.
int AwaitStop(int& status, void (*meanwhile)());

}  // namespace lockstep::engine::preload
