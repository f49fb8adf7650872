#pragma once

#include <fcntl.h>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

// Translates a path from the program into the one to give the kernel. Without a mount namespace, a
// path to a real folder has to lead to the run's copy: see mirror.h. And /proc/PID with this
// process's fake id becomes /proc/self. In all other cases the path stays as it is.
class GuardedPath {
 public:
  // `follow` says whether the call follows a link at the end of the path. A null or empty path
  // names the open file `at`.
  explicit GuardedPath(const char* path, int at = AT_FDCWD, bool follow = true);
  GuardedPath(const GuardedPath&) = delete;
  GuardedPath& operator=(const GuardedPath&) = delete;

  const char* c_str() const { return path_; }

  // Logs that a call failed with `error`, if the private view or a full disk may be the reason.
  void NoteFailure(int error) const;
  // Returns `result`, which is that of a call that changes the file. If it is -1, first calls
  // NoteFailure with errno.
  int Checked(long result) const;
  // Whether a change of mode, owner, times or attributes would reach a real file, which Landlock
  // does not prevent. If so, logs that and sets errno.
  bool RefusesChange() const;

 private:
  // The absolute path, without links. The file itself need not exist.
  bool Locate(PathBuffer& located) const;

  const char* path_;
  int at_;
  bool follow_;
  PathBuffer buffer_;
};

}  // namespace lockstep::engine::preload
