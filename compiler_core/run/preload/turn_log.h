#pragma once

// Logs the order in which threads start and come to their locks, if the run asks for that
// (run/stack_files.h).

#include <cstdint>

namespace lockstep::engine::preload {

// Saves the stack of a call that starts threads. Their starts are logged with the first such stack.
void LogCreation();
void LogStart(uint32_t thread);
// `frame` is the canonical frame address of the hook that takes the lock.
void LogLock(uint32_t thread, const void* lock, const void* frame);

}  // namespace lockstep::engine::preload
