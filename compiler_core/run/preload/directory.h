#pragma once

namespace lockstep::engine::preload {

// Whether the run decides the order of listings, and if so, which of two names comes first.
bool ListingsArranged();
bool ListedBefore(const char* first, const char* second);

// For the child of a fork, which lacks the thread that may have held the lock.
void UnlockListings();

}  // namespace lockstep::engine::preload
