#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

namespace lockstep::engine::preload {

// Does what openat does, and logs the access.
int OpenFile(int at, const char* path, int flags, mode_t mode);

// What standard input or output is, as wire::Event::kStart gives it.
uint64_t DescribeStream(int fd);

// Notes a folder or symbolic link that the process has just made.
void NoteNewEntry(int at, const char* path);

// The process is about to delete the file, or to change its permissions.
void NoteChange(int at, const char* path);

// Logs the start of a program that the library cannot control. Its writes will not be seen, so this
// records where its output goes, and the digests of the run's files that its arguments name.
// `captured` means that its standard output is redirected as it is spawned.
void NoteUncontrolledCall(std::string_view program, char* const* arguments, bool captured);

// Logs the files that this process got as its standard input and output.
void NoteInheritedFiles();

}  // namespace lockstep::engine::preload
