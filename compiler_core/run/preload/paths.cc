// Calls that only need their path guarded. Those that are also observed lie elsewhere.

#include "compiler_core/run/preload/paths.h"

#include <fcntl.h>
#include <sys/types.h>

#include <charconv>
#include <cstring>

#include "compiler_core/run/preload/file_events.h"
#include "compiler_core/run/preload/identity.h"
#include "compiler_core/run/preload/random.h"
#include "compiler_core/run/preload/reuse.h"

namespace lockstep::preload {

namespace {

// The real path of the folder that holds `path`.
bool ResolveFolder(const char* path, PathBuffer& resolved) {
  resolved << std::string_view(path, strrchr(path, '/') + 1);
  const long folder = Raw(SYS_openat, AT_FDCWD, resolved.c_str(), O_PATH | O_CLOEXEC);
  const bool found = folder >= 0 && resolved.ReadPathOf(static_cast<int>(folder));
  if (folder >= 0) Raw(SYS_close, folder);
  return found;
}

}  // namespace

GuardedPath::GuardedPath(const char* path) : path_(path) {
  const Control& control = Shared();
  if (path == nullptr || path[0] != '/') return;
  if (IsWithin(path, control.guarded_tree)) {
    path_ = (buffer_ << control.tree << path + strlen(control.guarded_tree)).c_str();
  } else if (control.guarded_tree[0] != '\0' && ResolveFolder(path, buffer_) &&
             IsWithin(buffer_.view(), control.guarded_tree)) {
    // It leads there through a link.
    PathBuffer below;
    below << buffer_.c_str() + strlen(control.guarded_tree) << strrchr(path, '/');
    buffer_.Clear();
    path_ = (buffer_ << control.tree << below.view()).c_str();
  } else if (control.first_process_id != 0 && IsWithin(path, "/proc")) {
    int process = 0;
    const char* rest = path + sizeof "/proc" - 1;
    rest = *rest == '/' ? std::from_chars(rest + 1, rest + strlen(rest), process).ptr : rest;
    buffer_.Clear();
    if (process == ShownProcessId()) path_ = (buffer_ << "/proc/self" << rest).c_str();
  }
}

// `parameters` names the guarded one `path`; `arguments` passes it on as `guarded`.
#define HOOK_PATH(result, name, parameters, arguments) \
  HOOK(result, name, LOCKSTEP_UNWRAP parameters) {     \
    const GuardedPath holder(path);                    \
    const char* guarded = holder.c_str();              \
    return NEXT(name)(LOCKSTEP_UNWRAP arguments);      \
  }

// The same for a call that returns zero on success, after which `note` is given the path.
#define HOOK_NOTED_PATH(name, parameters, arguments, note, at) \
  HOOK(int, name, LOCKSTEP_UNWRAP parameters) {                \
    const GuardedPath holder(path);                            \
    const char* guarded = holder.c_str();                      \
    const int result = NEXT(name)(LOCKSTEP_UNWRAP arguments);  \
    if (result == 0) note(at, guarded);                        \
    return result;                                             \
  }

using Path = const char*;
HOOK_NOTED_PATH(access, (Path path, int mode), (guarded, mode), NoteExaminedInput, AT_FDCWD)
HOOK_NOTED_PATH(eaccess, (Path path, int mode), (guarded, mode), NoteExaminedInput, AT_FDCWD)
HOOK_NOTED_PATH(euidaccess, (Path path, int mode), (guarded, mode), NoteExaminedInput, AT_FDCWD)
HOOK_NOTED_PATH(faccessat, (int at, Path path, int mode, int flags), (at, guarded, mode, flags),
                NoteExaminedInput, at)
HOOK_NOTED_PATH(mkdirat, (int at, Path path, mode_t mode), (at, guarded, mode), NoteNewEntry, at)
HOOK_NOTED_PATH(symlink, (Path target, Path path), (target, guarded), NoteNewEntry, AT_FDCWD)
HOOK_NOTED_PATH(symlinkat, (Path target, int at, Path path), (target, at, guarded), NoteNewEntry,
                at)

HOOK_PATH(int, chmod, (Path path, mode_t mode), (guarded, mode))
HOOK_PATH(int, fchmodat, (int at, Path path, mode_t mode, int flags), (at, guarded, mode, flags))
HOOK_PATH(int, chown, (Path path, uid_t user, gid_t group), (guarded, user, group))
HOOK_PATH(int, lchown, (Path path, uid_t user, gid_t group), (guarded, user, group))
HOOK_PATH(int, fchownat, (int at, Path path, uid_t user, gid_t group, int flags),
          (at, guarded, user, group, flags))

HOOK_PATH(int, mkfifo, (Path path, mode_t mode), (guarded, mode))
HOOK_PATH(int, rmdir, (Path path), (guarded))
HOOK_PATH(int, truncate, (Path path, off_t size), (guarded, size))
HOOK_PATH(int, truncate64, (Path path, off_t size), (guarded, size))
HOOK_PATH(void*, opendir, (Path path), (guarded))
HOOK_PATH(ssize_t, readlinkat, (int at, Path path, char* to, size_t size), (at, guarded, to, size))
HOOK_PATH(int, posix_spawn_file_actions_addchdir_np, (void* actions, Path path), (actions, guarded))
HOOK_PATH(int, posix_spawn_file_actions_addopen,
          (void* actions, int fd, Path path, int flags, mode_t mode),
          (actions, fd, guarded, flags, mode))

HOOK(int, mkdir, Path path, mode_t mode) {
  if (PretendNameIsTaken()) return static_cast<int>(WithErrno(-EEXIST));
  return hook_mkdirat(AT_FDCWD, path, mode);
}

// With "/." after it, a link to the tree is seen for what it is.
HOOK(int, chdir, Path path) {
  PathBuffer inside;
  if (path != nullptr && path[0] == '/') path = (inside << path << "/.").c_str();
  return NEXT(chdir)(GuardedPath(path).c_str());
}

// Raw, since allocators call it while they start up.
HOOK(ssize_t, readlink, Path path, char* to, size_t size) {
  return WithErrno(Raw(SYS_readlinkat, AT_FDCWD, GuardedPath(path).c_str(), to, size));
}

HOOK(char*, realpath, Path path, char* to) {
  return NEXT(realpath, "GLIBC_2.3")(GuardedPath(path).c_str(), to);
}

}  // namespace lockstep::preload
