#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

namespace lockstep::engine::preload {

// Does what openat does, and logs the access.
int OpenFile(int at, const char* path, int flags, mode_t mode);

// Call these around a call that opens a file. The first returns `is_new`: whether the call will
// create a file whose place in listings has to be noted.
bool BeforeOpen(int at, const char* path, int flags);
void AfterOpen(int fd, const char* given_path, int flags, bool is_new, bool inherited = false);

// Call this before a file is deleted or replaced.
void Retire(int at, const char* path, bool follow);

// Call these after a rename or a hard link has succeeded.
void NoteRenamed(int from_at, const char* from, int to_at, const char* to);
void NoteLinked(int from_at, const char* from, int to_at, const char* to);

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
