#pragma once

#include <cstddef>

namespace lockstep::engine::preload {

// The locks are held across fork, so that the child gets a heap that no other thread was changing.
void LockHeap();
void UnlockHeap();

// Returns false if the program defines its own malloc, which takes precedence over this library's.
bool ServesMalloc();

// Reserves a seeded number of pages, which shifts all later mappings. This varies addresses even in
// a program that has its own allocator.
void ShiftMappings();
// The size of those pages, in bytes. It differs between the first two runs.
size_t MappingShift();

// Adds `change` to a counter of this thread. While the counter is positive, the thread allocates
// from the system's heap. See UnseededHeap in trace/stage_writer.h.
extern "C" [[gnu::visibility("default")]] void LockstepPauseHeap(int change);

}  // namespace lockstep::engine::preload
