#pragma once

#include <sys/stat.h>

namespace lockstep::engine::preload {

// These turn the kernel's answer about a file into the one to show, and note the file as an input.
void ShowStatus(int at, const char* path, struct stat& info);
void ShowStatus(int at, const char* path, struct statx& info);

// Converts a time that the program sets into the one to store. A time that came from the run's
// clock, or from a file written in the run, is stored as the real present time.
timespec StoredTime(const timespec& time);

// stat and statx, with the times and devices that the run is to see.
int StatPath(const char* path, struct stat* info, bool follow);
int StatExtended(int at, const char* path, int flags, unsigned mask, struct statx* info);

}  // namespace lockstep::engine::preload
