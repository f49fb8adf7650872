#pragma once

namespace lockstep::engine::preload {

// Notes that this process is the tap, started in place of `program`. When it executes that program,
// the call is not sent to the tap again.
void BecomeTap(const char* program);

// Executes this process again through the tap if it has loaded a known compiler's library. A
// compiler that has been renamed cannot be recognised any earlier.
void RestartThroughTapIfKnown(char** arguments, char** environment);

}  // namespace lockstep::engine::preload
