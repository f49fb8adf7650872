#pragma once

// Logs which files from before the run its processes use.
//
// A command that finds its results already there does no work, and then its runs agree whatever
// the compiler does. The engine looks for up-to-date targets and warm caches among the files that
// are logged here (see compiler_core/redo). The system's own folders and installed packages are
// left out, and a file is logged about once for each program, since compilers open thousands.

#include <sys/stat.h>

#include <string_view>

namespace lockstep::engine::preload {

// Whether the file belongs to the system, to an installed package or to Lockstep.
bool IsInstalled(std::string_view path);

// The process has opened `fd` for reading.
void NoteOpenedInput(int fd, const char* path, const struct stat& info);

// The process has asked whether `path` exists or how old it is, or is about to update it in place.
void NoteExaminedInput(int at, const char* path, const struct stat& info);
void NoteExaminedInput(int at, const char* path);

// In GNU make, at its exit: writes its database of files into the run's folder, if the run asks.
void ListMakeTargets();

}  // namespace lockstep::engine::preload
