#pragma once

#include <sys/stat.h>

namespace lockstep::preload {

// statx, with the times that the run is to see.
int StatExtended(int at, const char* path, int flags, unsigned mask, struct statx* info);

}  // namespace lockstep::preload
