#pragma once

// Controls where the stack lies, and what its unused part holds.
//
// Before `main`, the stack is moved by a seeded distance and filled with the run's pattern. That
// shows a variable that is read before anything has been in its place. Most uninitialised variables
// hold what an earlier call left there, though. So the search for a cause can have one program
// scrubbed: each of its functions gets a breakpoint, at which the stack below is filled again. No
// correct program can tell, so an output that then follows the pattern was read uninitialised.

namespace lockstep::engine::preload {

// Fills the stack below the caller, as a new thread should.
void FillStack();

}  // namespace lockstep::engine::preload
