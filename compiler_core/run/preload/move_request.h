#pragma once

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

// The two variables that have the mover (run/mover) move the program that is about to start.
class MoveRequest {
 public:
  // Puts them at the end of a list of variables, if the run moves executables and this one can be
  // moved. Returns the new end.
  const char** AddAt(const char** end);

 private:
  PathBuffer text_;
};

}  // namespace lockstep::engine::preload
