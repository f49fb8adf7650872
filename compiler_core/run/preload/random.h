#pragma once

#include <cstddef>
#include <cstdio>

namespace lockstep::engine::preload {

// Fills the buffer from the run's seed, or from the system where there is none.
void FillRandom(void* buffer, size_t size);

// Whether to fail the creation of a file or folder with EEXIST. This is only done to mktemp. In
// coreutils 9.1 it makes its first names from a stack address and the monotonic clock, and calls
// getrandom only once those are taken.
bool PretendNameIsTaken();

// If `path` is one of the kernel's random sources, such as /dev/urandom, opens a file with seeded
// content instead. Otherwise returns -1.
int OpenSeededSource(const char* path, bool close_on_exec);

// A stream that reads a result of OpenSeededSource.
FILE* StreamOfSource(int fd);

}  // namespace lockstep::engine::preload
