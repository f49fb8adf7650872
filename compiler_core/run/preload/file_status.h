#pragma once

#include <sys/stat.h>

namespace lockstep::engine::preload {

// stat and statx, with the times and devices that the run is to see.
int StatPath(const char* path, struct stat* info, bool follow);
int StatExtended(int at, const char* path, int flags, unsigned mask, struct statx* info);

}  // namespace lockstep::engine::preload
