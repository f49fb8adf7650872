#pragma once

namespace lockstep::engine::preload {

// This process is the tap, and stands in for `program`.
void BecomeTap(const char* program);

// Starts this process anew through the tap if it has loaded a known compiler's library: a compiler
// under another name is not recognised any earlier.
void RestartThroughTapIfKnown(char** arguments, char** environment);

}  // namespace lockstep::engine::preload
