#pragma once

// Saves and changes the state of a process that a signal has interrupted. run/loop_search.h has the
// formats. The state is the registers, the stack, the live blocks of the scattered heap, and the
// variables of the program and its libraries. Call these with no page closed.

#include <ucontext.h>

#include <cstdint>

#include "compiler_core/run/preload/scattered_heap.h"

namespace lockstep::engine::preload {

// Returns the address at which the stack ends.
uintptr_t SaveStack(uint32_t stop, const ScatteredBlock& accessed);
void SaveState(uint32_t stop, const ucontext_t& context, uintptr_t stack_end);
void ApplyUndo(ucontext_t& context);

uintptr_t InstructionOf(const ucontext_t& context);
void SetSingleStep(ucontext_t& context, bool on);

}  // namespace lockstep::engine::preload
