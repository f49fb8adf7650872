#pragma once

// Reads the call stack from inside a hook or a signal handler, with the unwinder's tables. Places
// are given as a module and an offset, which are the same wherever the module was loaded.

#include <cstdint>

#include "compiler_core/run/preload/scattered_heap.h"

namespace lockstep::engine::preload {

// A digest of the two calls that led to a hook. The inner one is often `operator new`. `frame` is
// the hook's canonical frame address. The unwinder is asked only once for each inner call.
uint64_t CallerOf(const void* frame);

// Writes a loop::Frame to `file` for each frame of the program, innermost first. Returns the
// address at which the outermost frame ends.
uintptr_t WriteStack(long file, const ScatteredBlock& accessed);

// Whether the instruction belongs to the C library.
bool IsInLibc(uintptr_t instruction);

}  // namespace lockstep::engine::preload
