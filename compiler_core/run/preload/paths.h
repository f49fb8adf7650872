#pragma once

#include <fcntl.h>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

// A path from the program, as the kernel is to see it. Without a mount namespace the run works in
// copies of folders, and a path to the real ones has to lead to the copies: see mirror.h.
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
  // Passes on the result of a call that changes the file, which is -1 after a failure.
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
