#pragma once

// Notices when taking turns (thread_order.h) has kept threads from sharing their work.
//
// Threads may take work from an atomic counter, and so reach no point at which they could step
// aside. The first to run then does all of it, in either order, and a race among them cannot show.
// A *round* lasts from when a thread starts to wait for its turn until none waits any more, and the
// last has had its turn. If one long turn makes up nearly all of a round in the descending order,
// and a thread that the program has started is left with the rest, Control::starved_threads is set.
// The check then needs a run in which threads are free.

namespace lockstep::engine::preload {

// Call this when a thread starts to wait for its turn, and no other does.
void NoteFirstWaiter();
// Call this as a thread gets the turn. `is_last` is whether no other thread waits for one.
void NoteTurn(bool is_main_thread, bool is_last);
// Call this when a thread steps aside at an allocation. Such a thread does let others work.
void ExcuseTurn();

}  // namespace lockstep::engine::preload
