#pragma once

// Notices when taking turns (thread_order.h) has kept threads from sharing their work.
//
// Threads may take work from an atomic counter, and so reach no point at which they could step
// aside. The first to run then does all of it, in either order, and a race among them cannot show.
// A *round* lasts from when a thread starts to wait for its turn until none waits any more, and the
// last has had its turn. In the descending order, Control::starved_threads is set if a round has a
// long turn that is twice as long as that of any other worker, which is any thread but the main
// one. The check then needs a run in which threads are free.

namespace lockstep::engine::preload {

// Call this when a thread starts to wait for its turn, and no other does.
void NoteFirstWaiter();
// Call this as a thread gets the turn.
void NoteTurn(bool is_main_thread);
// Call this as the program ends.
void EndRound();
// Call this when a thread steps aside in the middle of its work. Such a thread does let others
// work.
void ExcuseTurn(bool is_at_lock);

}  // namespace lockstep::engine::preload
