#pragma once

namespace lockstep::engine::preload {

// Held across fork, so that the child gets a heap that no thread was changing.
void LockHeap();
void UnlockHeap();

// False if the program has a malloc of its own, which comes before ours.
bool ServesMalloc();

// Moves later mappings by a seeded distance, for programs with an allocator of their own.
void ShiftMappings();

// While the sum of its changes is positive, this thread allocates from the system's heap.
extern "C" [[gnu::visibility("default")]] void LockstepPauseHeap(int change);

}  // namespace lockstep::engine::preload
