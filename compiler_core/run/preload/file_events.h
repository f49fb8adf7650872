#pragma once

#include <sys/types.h>

namespace lockstep::preload {

// openat, observed.
int OpenFile(int at, const char* path, int flags, mode_t mode);

// Whether `fd` is a regular file, and not one of the run's own logs.
bool IsRedirected(int fd);

// Logs the files that this process got as its standard input and output.
void NoteInheritedFiles();

}  // namespace lockstep::preload
