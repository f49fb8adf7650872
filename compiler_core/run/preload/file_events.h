#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

namespace lockstep::engine::preload {

// openat, observed.
int OpenFile(int at, const char* path, int flags, mode_t mode);

// What standard input or output is, as wire::Event::kStart gives it.
uint64_t DescribeStream(int fd);

// Notes a folder or symbolic link that the process has just made.
void NoteNewEntry(int at, const char* path);

// Logs what a program that the library cannot control is handed, as its own writes are not seen.
// With `captured`, its standard output is not this process's.
void NoteUncontrolledCall(std::string_view program, char* const* arguments, bool captured);

// Logs the files that this process got as its standard input and output.
void NoteInheritedFiles();

}  // namespace lockstep::engine::preload
