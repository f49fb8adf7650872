#pragma once

#include "compiler_core/run/preload/hook.h"

namespace lockstep::preload {

// A path from the program, as the kernel is to see it. Without a mount namespace the run works in
// a copy of the tree, and an absolute path into the user's tree has to lead to that copy.
class GuardedPath {
 public:
  explicit GuardedPath(const char* path);
  GuardedPath(const GuardedPath&) = delete;
  GuardedPath& operator=(const GuardedPath&) = delete;

  const char* c_str() const { return path_; }

 private:
  const char* path_;
  PathBuffer buffer_;
};

}  // namespace lockstep::preload
