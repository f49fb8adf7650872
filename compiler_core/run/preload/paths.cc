// Hooks that only have to translate a path, and report a refusal. Those that also log reads and
// writes are in file_events.cc.

#include "compiler_core/run/preload/paths.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/file_events.h"
#include "compiler_core/run/preload/identity.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/machine.h"
#include "compiler_core/run/preload/mirror.h"
#include "compiler_core/run/preload/random.h"
#include "compiler_core/run/preload/reuse.h"

namespace lockstep::engine::preload {

namespace {

constexpr int kMostLinks = 8;

bool FollowsLink(int flags) { return (flags & AT_SYMLINK_NOFOLLOW) == 0; }

// Resolves the symbolic links in `path`, except in its last component.
bool ResolveFolder(int at, PathBuffer& path) {
  std::string_view text = path.view();
  while (text.size() > 1 && text.ends_with('/')) text.remove_suffix(1);
  const std::string_view name = BaseName(text);
  PathBuffer resolved;
  resolved << std::string_view(text.data(), text.size() - name.size()) << ".";
  const long folder = Raw(SYS_openat, at, resolved.c_str(), O_PATH | O_CLOEXEC);
  const bool found = folder >= 0 && resolved.ReadPathOf(static_cast<int>(folder));
  if (folder >= 0) Raw(SYS_close, folder);
  resolved << (resolved.view() == "/" ? "" : "/") << name;
  path.Clear();
  path << resolved.view();
  return found;
}

// Logs the result of a call such as access. EROFS counts as a refused write, because a program that
// is told that a folder is read-only will not even try to write there.
int NoteAccess(int at, const GuardedPath& path, int result) {
  if (result == 0) {
    NoteExaminedInput(at, path.c_str());
  } else if (errno == EROFS) {
    path.NoteFailure(EROFS);
  }
  return result;
}

}  // namespace

GuardedPath::GuardedPath(const char* path, int at, bool follow)
    : path_(path), at_(at), follow_(follow) {
  if (path == nullptr || path[0] == '\0') return;
  BeforeLookup(path);
  if (Shared().first_process_id != 0 && IsWithin(path, "/proc")) {
    int process = 0;
    const char* rest = path + sizeof "/proc" - 1;
    rest = *rest == '/' ? std::from_chars(rest + 1, rest + strlen(rest), process).ptr : rest;
    if (process == ShownProcessId()) path_ = (buffer_ << "/proc/self" << rest).c_str();
  } else if (InMirror() && ResolveInMirror(at, path, follow, buffer_)) {
    path_ = buffer_.c_str();
  }
}

bool GuardedPath::Locate(PathBuffer& located) const {
  if (path_ == nullptr || path_[0] == '\0') return located.ReadPathOf(at_);
  const long file = Raw(SYS_openat, at_, path_, O_PATH | O_CLOEXEC | (follow_ ? 0 : O_NOFOLLOW));
  if (file >= 0) {
    const bool found = located.ReadPathOf(static_cast<int>(file));
    Raw(SYS_close, file);
    return found;
  }
  located << path_;
  for (int links = 0; links < kMostLinks && ResolveFolder(at_, located); ++links) {
    PathBuffer target;
    if (!follow_ || !target.ReadLink(located.c_str())) return true;
    // It is a link to a file that does not exist yet.
    located.Shorten(target.view().starts_with('/') ? 0 : located.view().rfind('/') + 1);
    located << target.view();
  }
  return false;
}

void GuardedPath::NoteFailure(int error) const {
  const bool may_be_ours = error == EROFS || error == EOVERFLOW || error == EBUSY ||
                           error == ENXIO || error == ECONNREFUSED || error == ENOSPC ||
                           error == EDQUOT || (error == EACCES && InMirror());
  if (!may_be_ours || !InRun()) return;
  if (PathBuffer located; Locate(located))
    Log(wire::Event::kFault, {static_cast<uint64_t>(error)}, {located.view()});
}

int GuardedPath::Checked(long result) const {
  if (result < 0) NoteFailure(errno);
  return static_cast<int>(result);
}

bool GuardedPath::RefusesChange() const {
  if (!InMirror()) return false;
  PathBuffer located;
  struct stat info{};
  if (!Locate(located) || !IsProtected(located.view()) ||
      Raw(SYS_newfstatat, AT_FDCWD, located.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) {
    return false;
  }
  NoteFailure(errno = EACCES);
  return true;
}

// In these macros, `where` holds the arguments for GuardedPath. `call` is the expression to return,
// in which `guarded` is the GuardedPath and `to` is the translated path.
#define HOOK_PATH(result, name, parameters, where, call) \
  HOOK(result, name, LOCKSTEP_UNWRAP parameters) {       \
    const GuardedPath guarded(LOCKSTEP_UNWRAP where);    \
    [[maybe_unused]] const char* to = guarded.c_str();   \
    return call;                                         \
  }

// For a call that only reads.
#define HOOK_READ(result, name, parameters, where, arguments) \
  HOOK_PATH(result, name, parameters, where, NEXT(name)(LOCKSTEP_UNWRAP arguments))

// For a call that asks whether a file exists, or may be used.
#define HOOK_ACCESS(name, parameters, at, arguments) \
  HOOK_PATH(int, name, parameters, (path, at),       \
            NoteAccess(at, guarded, NEXT(name)(LOCKSTEP_UNWRAP arguments)))

// For a call that creates an entry in a folder.
#define HOOK_CREATE(name, parameters, at, arguments)                                        \
  HOOK_PATH(int, name, parameters, (path, at, false),                                       \
            (BeforeChange(to), guarded.Checked(NEXT(name)(LOCKSTEP_UNWRAP arguments))) == 0 \
                ? (NoteNewEntry(at, to), 0)                                                 \
                : -1)

// For a call that changes a file's size, mode, owner or attributes.
#define HOOK_CHANGE(name, parameters, where, arguments) \
  HOOK_PATH(int, name, parameters, where,               \
            guarded.RefusesChange() ? -1 : guarded.Checked(NEXT(name)(LOCKSTEP_UNWRAP arguments)))

// A user namespace maps only the user's primary group, and answers EINVAL for the others. The
// command would succeed outside the run, so the file just keeps its group, which is not compared.
#define HOOK_OWNER(name, parameters, where, arguments) \
  HOOK_PATH(int, name, parameters, where,              \
            guarded.RefusesChange()                    \
                ? -1                                   \
                : ForgiveGroup(user, guarded.Checked(NEXT(name)(LOCKSTEP_UNWRAP arguments))))

static int ForgiveGroup(uid_t user, int result) {
  const bool keeps_user = user == static_cast<uid_t>(-1) || user == geteuid();
  return result != 0 && errno == EINVAL && keeps_user && InRun() ? 0 : result;
}

using Path = const char*;
HOOK_ACCESS(access, (Path path, int mode), AT_FDCWD, (to, mode))
HOOK_ACCESS(eaccess, (Path path, int mode), AT_FDCWD, (to, mode))
HOOK_ACCESS(euidaccess, (Path path, int mode), AT_FDCWD, (to, mode))
HOOK_ACCESS(faccessat, (int at, Path path, int mode, int flags), at, (at, to, mode, flags))

HOOK_CREATE(mkdirat, (int at, Path path, mode_t mode), at, (at, to, mode))
HOOK_CREATE(symlink, (Path target, Path path), AT_FDCWD, (target, to))
HOOK_CREATE(symlinkat, (Path target, int at, Path path), at, (target, at, to))
HOOK_CREATE(mkfifo, (Path path, mode_t mode), AT_FDCWD, (to, mode))
HOOK_CREATE(mkfifoat, (int at, Path path, mode_t mode), at, (at, to, mode))

HOOK_CHANGE(truncate, (Path path, off_t size), (path), (to, size))
HOOK_CHANGE(truncate64, (Path path, off_t size), (path), (to, size))
HOOK_CHANGE(chmod, (Path path, mode_t mode), (path), ((NoteChange(AT_FDCWD, to), to), mode))
HOOK_CHANGE(lchmod, (Path path, mode_t mode), (path, AT_FDCWD, false), (to, mode))
HOOK_CHANGE(fchmod, (int fd, mode_t mode), (nullptr, fd), (fd, mode))
HOOK_CHANGE(fchmodat, (int at, Path path, mode_t mode, int flags), (path, at, FollowsLink(flags)),
            (at, (NoteChange(at, to), to), mode, flags))
HOOK_OWNER(chown, (Path path, uid_t user, gid_t group), (path),
           (to, RealUser(user), RealGroup(group)))
HOOK_OWNER(lchown, (Path path, uid_t user, gid_t group), (path, AT_FDCWD, false),
           (to, RealUser(user), RealGroup(group)))
HOOK_OWNER(fchown, (int fd, uid_t user, gid_t group), (nullptr, fd),
           (fd, RealUser(user), RealGroup(group)))
HOOK_OWNER(fchownat, (int at, Path path, uid_t user, gid_t group, int flags),
           (path, at, FollowsLink(flags)), (at, to, RealUser(user), RealGroup(group), flags))
HOOK_CHANGE(setxattr, (Path path, Path key, const void* value, size_t size, int flags), (path),
            (to, key, value, size, flags))
HOOK_CHANGE(lsetxattr, (Path path, Path key, const void* value, size_t size, int flags),
            (path, AT_FDCWD, false), (to, key, value, size, flags))
HOOK_CHANGE(fsetxattr, (int fd, Path key, const void* value, size_t size, int flags), (nullptr, fd),
            (fd, key, value, size, flags))
HOOK_CHANGE(removexattr, (Path path, Path key), (path), (to, key))
HOOK_CHANGE(lremovexattr, (Path path, Path key), (path, AT_FDCWD, false), (to, key))
HOOK_CHANGE(fremovexattr, (int fd, Path key), (nullptr, fd), (fd, key))
HOOK_PATH(int, rmdir, (Path path), (path, AT_FDCWD, false), guarded.Checked(NEXT(rmdir)(to)))

HOOK_READ(void*, opendir, (Path path), (path), (to))
HOOK_READ(ssize_t, readlinkat, (int at, Path path, char* text, size_t size), (path, at, false),
          (at, to, text, size))
HOOK_READ(ssize_t, getxattr, (Path path, Path key, void* value, size_t size), (path),
          (to, key, value, size))
HOOK_READ(ssize_t, lgetxattr, (Path path, Path key, void* value, size_t size),
          (path, AT_FDCWD, false), (to, key, value, size))
HOOK_READ(ssize_t, listxattr, (Path path, char* list, size_t size), (path), (to, list, size))
HOOK_READ(ssize_t, llistxattr, (Path path, char* list, size_t size), (path, AT_FDCWD, false),
          (to, list, size))
HOOK_READ(int, statfs, (Path path, void* disk), (path), (to, disk))
HOOK_ALIAS(statfs64, statfs);
HOOK_READ(int, statvfs, (Path path, void* disk), (path), (to, disk))
HOOK_ALIAS(statvfs64, statvfs);
HOOK_READ(int, chdir, (Path path), (path), (to))
HOOK_READ(int, posix_spawn_file_actions_addchdir_np, (void* actions, Path path), (path),
          (actions, to))
HOOK_READ(int, posix_spawn_file_actions_addopen,
          (void* actions, int fd, Path path, int flags, mode_t mode), (path),
          (actions, fd, to, flags, mode))

HOOK(int, mkdir, Path path, mode_t mode) {
  if (PretendNameIsTaken()) return static_cast<int>(WithErrno(-EEXIST));
  return hook_mkdirat(AT_FDCWD, path, mode);
}

// libc would make the file in the real /tmp, whatever TMPDIR says.
HOOK(FILE*, tmpfile) {
  if (!InMirror()) return NEXT(tmpfile)();
  PathBuffer pattern;
  pattern << Shared().temporary_folder << "/tmpfXXXXXX";
  const int fd = mkstemp(const_cast<char*>(pattern.c_str()));
  if (fd < 0) return nullptr;
  Raw(SYS_unlinkat, AT_FDCWD, pattern.c_str(), 0);
  return fdopen(fd, "w+");
}
HOOK_ALIAS(tmpfile64, tmpfile);

// Uses a raw system call instead of NEXT, since allocators call readlink while they start up.
HOOK(ssize_t, readlink, Path path, char* to, size_t size) {
  const GuardedPath guarded(path, AT_FDCWD, /*follow=*/false);
  return WithErrno(Raw(SYS_readlinkat, AT_FDCWD, guarded.c_str(), to, size));
}

HOOK(char*, realpath, Path path, char* to) {
  return NEXT(realpath, "GLIBC_2.3")(GuardedPath(path).c_str(), to);
}

extern "C" [[gnu::visibility("default")]] void* hook_dlopen(Path path, int flags) asm("dlopen");

namespace {

[[gnu::noinline]] void* LoadFromMirror(Path path, int flags) {
  return NEXT(dlopen)(GuardedPath(path, AT_FDCWD, /*follow=*/false).c_str(), flags);
}

}  // namespace

// The loader searches for a name along the run path of dlopen's caller. So this has to be a tail
// call, which keeps the program as the caller.
extern "C" void* hook_dlopen(Path path, int flags) {
  if (path != nullptr && path[0] == '/' && InMirror()) return LoadFromMirror(path, flags);
  return NEXT(dlopen)(path, flags);
}

}  // namespace lockstep::engine::preload
