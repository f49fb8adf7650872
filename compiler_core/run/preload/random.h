#pragma once

#include <cstddef>

namespace lockstep::engine::preload {

// Fills the buffer from the run's seed, or from the system where there is none.
void FillRandom(void* buffer, size_t size);

// Whether to refuse the creation of a file or folder with EEXIST. The mktemp of coreutils 9.1 makes
// its first names from a stack address and the monotonic clock, and only later ones from getrandom.
bool PretendNameIsTaken();

// If `path` is one of the kernel's sources of random bytes, opens a seeded stand-in. Else -1.
int OpenSeededSource(const char* path, bool close_on_exec);

}  // namespace lockstep::engine::preload
