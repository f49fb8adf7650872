#pragma once

// Brings static programs and Go's under control, although they bypass libc.
//
// Just before the tap executes such a program, it forks a *follower*, which attaches to the tap
// with ptrace. So the program keeps its process id, its parent and its signals. The follower still
// has this library in its memory. At each of the program's system calls it does what the hook for
// that call would have done (followed_calls.h), and logs the events as the program's own.
//
// The follower also prepares a new program's memory (followed_start.h), makes it ask the kernel for
// the time (followed_clock.h), and has its threads take turns (followed_threads.h). Go seeds its
// maps from the cycle counter, so on x86-64 that instruction is made to fault, and is answered from
// the seed.
//
// A descendant that loads this library is let go. Any other is followed as a part of the program.

#include "compiler_core/run/preload/elf_program.h"

namespace lockstep::engine::preload {

// Call this just before executing a program of the given kind. Returns false if the kernel does not
// allow it to be followed.
bool StartFollower(ProgramKind kind, char* const* arguments);

}  // namespace lockstep::engine::preload
