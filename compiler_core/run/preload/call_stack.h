#pragma once

// Reads the call stack from inside a hook or a signal handler, with the unwinder's tables. Places
// are given as a module and an offset, which are the same wherever the module was loaded.

#include <cstdint>
#include <string_view>

#include "compiler_core/run/preload/scattered_heap.h"

namespace lockstep::engine::preload {

struct Module {
  // Empty for the executable.
  const char* path = "";
  uintptr_t base = 0;
  // The segment that holds the address which was asked for.
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

// Its `end` is zero if no module holds the address.
Module ModuleOf(uintptr_t address);

// The functions below work only where this is set.
#ifdef __x86_64__
inline constexpr bool kReadsStacks = true;
#else
inline constexpr bool kReadsStacks = false;
#endif

// A digest of the two calls that led to a hook. The inner one is often `operator new`. `frame` is
// the hook's canonical frame address. The unwinder is asked only once for each inner call.
uint64_t CallerOf(const void* frame);

// Writes a loop::Frame to `file` for each frame of the program, innermost first. Returns the
// address at which the outermost frame ends.
uintptr_t WriteStack(long file, const ScatteredBlock& accessed);

// Writes the stack to a new file of this name in the run's folder. Returns false if there is one.
bool SaveStack(std::string_view name);

// Whether the instruction belongs to the C library.
bool IsInLibc(uintptr_t instruction);

}  // namespace lockstep::engine::preload
