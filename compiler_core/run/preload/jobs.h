#pragma once

// Logs what the engine needs to find the races between parallel jobs (run/races.h): when a process
// starts and reaps each child, which open files a job shares, and which names a process asks for.
// Nothing is logged while the dimension `threads` is left to the system.

#include <string_view>

namespace lockstep::engine::preload {

// Call this in each new program, and in the child of a fork. Returns whether the process was
// started by a job runner, and so need not wait for a turn.
bool BeginProcess(bool forked);

// Call this after the process's kStart event.
void NoteProgram();

// The process is about to start a child or another program.
void BeforeSpawn();
void NoteSpawned(int child);
void NoteReaped(int child, bool awaited);

// The process is about to use `path` in any way. Waits for a turn if the name is contested.
void BeforeLookup(const char* path);
// The process is about to open `path` for reading, or to match a pattern with glob.
void BeforeReading(const char* path);
void BeforeGlob(const char* pattern);
// The process is about to create or change `path`. Waits for a turn if the name is delayed.
void BeforeChange(const char* path);
// The process is about to list the open folder.
void BeforeListing(int folder);
// The process has listed `folder` in the order in which its entries were made.
void NoteListedByCreation(std::string_view folder);

// The process is about to end or, without `ends`, to become another program.
void EndProgram(bool ends);

}  // namespace lockstep::engine::preload
