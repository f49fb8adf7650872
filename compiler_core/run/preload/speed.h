#pragma once

// The dimension `elapsed-time`: how long the program finds that its work takes.
//
// A slower machine is imitated by adding to the monotonic clocks a multiple of the CPU time that
// the process uses. Waiting takes no longer than it really does. So a process that computes meets
// its time budgets and time-outs earlier, while one that waits does not. Short time-outs are the
// exception, since they are usually meant to cut work off. Timers ring early, and a process that
// watches a child with a time-out is slowed by the start of that child's work.
//
// Real time still enters such a clock, so its readings cannot be repeated. The search for a cause
// can therefore ask for a counted clock, which only moves when it is read. An output that is steady
// under that clock alone depends on elapsed time. Its steps grow, so that any budget runs out soon.

#include <cstdint>
#include <ctime>

namespace lockstep::engine::preload {

// Takes the true reading of a clock other than the wall clock, and returns the one to show. Both
// are in nanoseconds.
int64_t ShownElapsed(clockid_t clock, int64_t real);

// Sleeping takes no longer on a slower machine. So while a timer of the run is set to ring early,
// sleeps end early too. Returns by how much, and moves the monotonic clocks on by as much.
int64_t SkipOfSleep(int64_t length);

// How far the monotonic clocks are ahead of the system's.
int64_t MonotonicLead();
// The same for a followed process that began at the monotonic time `start`.
int64_t LeadOfProcess(int process, int64_t start);

// Reads the counted clock, in nanoseconds. Call this only if Shared().counts_time is set.
int64_t CountedTime();

// Whether the run has its own cycle counter, and what that shows when the true one shows `real`.
bool ShowsOtherCycles();
uint64_t ShownCycles(uint64_t real);

// Call this when a thread has looked for its child's end or output in vain.
void CountWorkOfChild();
// How much of a wait with a time-out may pass before CountWorkOfChild is due.
int64_t StepOfWait(int64_t length);

}  // namespace lockstep::engine::preload
