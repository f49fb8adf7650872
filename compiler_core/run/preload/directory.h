#pragma once

#include <dirent.h>

#include <span>

namespace lockstep::engine::preload {

// Whether the run decides the order of listings, and if so, which of two names comes first.
bool ListingsArranged();
bool ListedBefore(const char* first, const char* second);

// Puts entries of the open folder into that order.
void ArrangeEntries(int folder, std::span<dirent*> entries);

// Call this in the child after a fork. The thread that held the lock may not exist there.
void UnlockListings();

}  // namespace lockstep::engine::preload
