// Logs which process wrote and read which file. From these events the engine builds the graph that
// leads from a differing output back to its origin.
//
// Only opens, renames, links and deletions are hooked, not reads and writes. Compilers delete their
// intermediate files, so a file that this run wrote is "retired" before it is deleted or
// overwritten: its digest is logged, and its content is saved while the budget lasts.

#include "compiler_core/run/preload/file_events.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/creation_order.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/layers.h"
#include "compiler_core/run/preload/machine.h"
#include "compiler_core/run/preload/paths.h"
#include "compiler_core/run/preload/random.h"
#include "compiler_core/run/preload/reuse.h"
#include "compiler_core/trace/content_digest.h"

namespace lockstep::engine::preload {
namespace {

using wire::Event;

constexpr std::string_view kDeleted = " (deleted)";

bool Writes(int flags) { return (flags & O_ACCMODE) != O_RDONLY && (flags & O_PATH) == 0; }

bool ChangedInRun(const struct stat& info) {
  return S_ISREG(info.st_mode) && ToNanoseconds(info.st_ctim) >= Shared().started;
}

// Sets `path` to the path of an open file. Returns false for files that are not the command's:
// those in /proc and /sys, those without a name, and Lockstep's own in the run's folder.
bool ReadFilePath(int fd, PathBuffer& path) {
  if (!path.ReadPathOf(fd)) return false;
  const std::string_view text = path.view();
  if (IsWithin(Shared().temporary_folder, RunFolder()) &&
      IsWithin(text, Shared().temporary_folder)) {
    return !text.ends_with(kDeleted);
  }
  return text.starts_with('/') && !text.ends_with(kDeleted) && !IsWithin(text, "/proc") &&
         !IsWithin(text, "/sys") && !IsWithin(text, RunFolder());
}

// The absolute path of whatever `path` names, without following a last link.
bool Locate(int at, const char* path, PathBuffer& located) {
  const long file = Raw(SYS_openat, at, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  if (file < 0) return false;
  const bool found = ReadFilePath(static_cast<int>(file), located);
  Raw(SYS_close, file);
  return found;
}

void KeepContent(long file, const ContentDigest& digest) {
  const auto size = static_cast<off_t>(digest.size);
  if (Shared().retire_budget < size) return;
  PathBuffer path;
  path << RunFolder() << "/" << wire::kRetiredFolder << "/" << digest.Hex().data();
  const long copy =
      Raw(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (copy < 0) return;
  Shared().retire_budget -= size;
  if (CopyContent(file, copy, size) != 0) Raw(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
  Raw(SYS_close, copy);
}

// Logs the digest of a file that this run wrote, as a kRetire or kHandedOver event.
void LogContent(Event::Type type, int at, const char* path, bool follow) {
  struct stat info{};
  if (!InRun() || Raw(SYS_newfstatat, at, path, &info, follow ? 0 : AT_SYMLINK_NOFOLLOW) != 0 ||
      !ChangedInRun(info)) {
    return;
  }
  const ErrnoKeeper keeper;
  const int file = static_cast<int>(Raw(SYS_openat, at, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file < 0) return;
  PathBuffer located;
  ContentDigest digest;
  if (ReadFilePath(file, located) &&
      DigestFile(file, {Shared().temporary_folder, Shared().tree, Shared().temporary_ids},
                 &digest)) {
    if (type == Event::kRetire) KeepContent(file, digest);
    Log(type, {digest.low, digest.high, digest.masked, digest.size}, {located.view()});
  }
  Raw(SYS_close, file);
}

// Fails with ENXIO if the path is a named pipe that an overlay has cut off, since opening it would
// block forever. The runner then passes the real pipe through, and starts again.
bool RefusesPipe(int at, const GuardedPath& path) {
  if (!IsCutOffPipe(at, path.c_str())) return false;
  path.NoteFailure(errno = ENXIO);
  return true;
}

// Whether `fd` is a regular file, and not one of the run's own logs.
bool IsRedirected(int fd, const struct stat& info) {
  PathBuffer path;
  return S_ISREG(info.st_mode) && path.ReadPathOf(fd) &&
         (ReadFilePath(fd, path) || path.view().ends_with(kDeleted));
}

int FlagsOf(const char* mode) {
  const int access = strchr(mode, '+') != nullptr ? O_RDWR : O_WRONLY;
  if (mode[0] == 'w') return access | O_TRUNC;
  if (mode[0] == 'a') return access | O_APPEND;
  return access == O_RDWR ? O_RDWR : O_RDONLY;
}

template <typename Open>
FILE* OpenStream(const char* path, const char* mode, Open open) {
  const GuardedPath guarded(path);
  if (RefusesPipe(AT_FDCWD, guarded)) return nullptr;
  const int flags = FlagsOf(mode);
  const bool is_new = path != nullptr && BeforeOpen(AT_FDCWD, guarded.c_str(), flags);
  FILE* stream = open(guarded.c_str());
  if (stream != nullptr) {
    AfterOpen(fileno(stream), path != nullptr ? path : "", flags, is_new);
  } else if (path != nullptr && Writes(flags)) {
    guarded.NoteFailure(errno);
  }
  return stream;
}

}  // namespace

void Retire(int at, const char* path, bool follow) { LogContent(Event::kRetire, at, path, follow); }

bool BeforeOpen(int at, const char* path, int flags) {
  if (!Writes(flags) && (flags & O_DIRECTORY) == 0) BeforeReading(path);
  if (!Writes(flags)) return false;
  BeforeChange(path);
  if ((flags & (O_APPEND | O_EXCL)) == 0) Retire(at, path, /*follow=*/true);
  // A cache that is a database is opened for reading and writing. Log it as an input first, since
  // opening it in an overlay makes it look changed.
  if ((flags & (O_ACCMODE | O_TRUNC | O_EXCL)) == O_RDWR) NoteExaminedInput(at, path);
  return KeepsCreationOrder() && Raw(SYS_faccessat, at, path, F_OK) != 0;
}

void AfterOpen(int fd, const char* given_path, int flags, bool is_new, bool inherited) {
  struct stat info{};
  if (!InRun() || Raw(SYS_fstat, fd, &info) != 0) return;
  PathBuffer path;
  if (!Writes(flags)) {
    if (!ChangedInRun(info)) {
      NoteOpenedInput(fd, given_path, info);
    } else if (ReadFilePath(fd, path)) {
      Log(Event::kRead, {}, {path.view()});
    }
  } else if (S_ISREG(info.st_mode) && ReadFilePath(fd, path)) {
    Log(Event::kWrite, {(flags & (O_TRUNC | O_EXCL)) == 0, inherited}, {path.view()});
    if (is_new) NoteCreated(path.view());
  } else if (S_ISFIFO(info.st_mode) && given_path[0] != '\0' &&
             ToNanoseconds(info.st_ctim) < Shared().started && ReadFilePath(fd, path)) {
    // A named pipe from before the run leads to a process outside it, as a socket does.
    Log(Event::kConnect, {}, {path.view()});
  }
}

void NoteRenamed(int from_at, const char* from, int to_at, const char* to) {
  // The old name is gone, but its folder is still there.
  std::string_view name = from;
  while (name.size() > 1 && name.ends_with('/')) name.remove_suffix(1);
  PathBuffer folder;
  folder << std::string_view(name.data(), name.size() - BaseName(name).size()) << ".";
  PathBuffer before;
  PathBuffer after;
  if (!InRun() || !Locate(from_at, folder.c_str(), before) || !Locate(to_at, to, after)) return;
  before << (before.view() == "/" ? "" : "/") << BaseName(name);
  Log(Event::kRename, {}, {before.view(), after.view()});
  NoteCreated(after.view());
}

void NoteLinked(int from_at, const char* from, int to_at, const char* to) {
  PathBuffer path;
  if (InRun() && Locate(from_at, from, path)) Log(Event::kRead, {}, {path.view()});
  if (InRun() && Locate(to_at, to, path)) {
    Log(Event::kWrite, {}, {path.view()});
    NoteCreated(path.view());
  }
}

int OpenFile(int at, const char* path, int flags, mode_t mode) {
  if (path == nullptr) return static_cast<int>(WithErrno(-EFAULT));
  if (!Writes(flags)) {
    if (const int fd = OpenSeededSource(path, (flags & O_CLOEXEC) != 0); fd >= 0) return fd;
    if (const int fd = OpenMachineFile(path, (flags & O_CLOEXEC) != 0); fd >= 0) return fd;
  }
  if ((flags & O_EXCL) != 0 && PretendNameIsTaken()) return static_cast<int>(WithErrno(-EEXIST));
  const GuardedPath guarded(path, at, (flags & (O_NOFOLLOW | O_EXCL)) == 0);
  if ((flags & (O_PATH | O_DIRECTORY | O_EXCL)) == 0 && RefusesPipe(at, guarded)) return -1;
  const bool is_new = BeforeOpen(at, guarded.c_str(), flags);
  const int fd = static_cast<int>(Raw(SYS_openat, at, guarded.c_str(), flags, mode));
  if (fd >= 0) {
    AfterOpen(fd, path, flags, is_new);
  } else if (Writes(flags) || (flags & O_CREAT) != 0) {
    guarded.NoteFailure(-fd);
  }
  return static_cast<int>(WithErrno(fd));
}

uint64_t DescribeStream(int fd) {
  struct stat info{};
  if (Raw(SYS_fstat, fd, &info) != 0) return 0;
  if (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode))
    return info.st_ino == Shared().withheld_input ? 0 : info.st_ino;
  return IsRedirected(fd, info) ? Event::kRedirected : 0;
}

void NoteNewEntry(int at, const char* path) {
  PathBuffer located;
  if (!InRun() || !Locate(at, path, located)) return;
  Log(Event::kCreate, {}, {located.view()});
  NoteCreated(located.view());
}

void NoteChange(int at, const char* path) {
  BeforeChange(path);
  if (PathBuffer located; InRun() && Locate(at, path, located))
    Log(Event::kChange, {}, {located.view()});
}

void NoteUncontrolledCall(std::string_view program, char* const* arguments, bool captured) {
  const uint64_t output = captured ? Event::kCaptured : DescribeStream(STDOUT_FILENO);
  PathBuffer file;
  if (output == Event::kRedirected) file.ReadPathOf(STDOUT_FILENO);
  Log(Event::kUncontrolled, {output}, {program, file.view()});
  for (size_t i = 0; arguments != nullptr && arguments[i] != nullptr; ++i) {
    const char* value = strchr(arguments[i], '=');
    LogContent(Event::kHandedOver, AT_FDCWD, value != nullptr ? value + 1 : arguments[i],
               /*follow=*/true);
  }
}

void NoteInheritedFiles() {
  AfterOpen(STDIN_FILENO, "", O_RDONLY, /*is_new=*/false);
  if (struct stat info{}; Raw(SYS_fstat, STDOUT_FILENO, &info) == 0 && S_ISCHR(info.st_mode)) {
    Log(Event::kSilenced, {});
  } else {
    AfterOpen(STDOUT_FILENO, "", O_WRONLY | O_APPEND, /*is_new=*/false, /*inherited=*/true);
  }
}

// libc declares `mode` as variadic. On x86-64 and AArch64 it is passed just as a named argument is.
HOOK(int, openat, int at, const char* path, int flags, mode_t mode) {
  return OpenFile(at, path, flags, mode);
}
HOOK_ALIAS(openat64, openat);
HOOK_ALIAS(__openat_2, openat);
HOOK_ALIAS(__openat64_2, openat);

HOOK(int, open, const char* path, int flags, mode_t mode) {
  return OpenFile(AT_FDCWD, path, flags, mode);
}
HOOK_ALIAS(open64, open);
HOOK_ALIAS(__open_2, open);
HOOK_ALIAS(__open64_2, open);

HOOK(int, creat, const char* path, mode_t mode) {
  return OpenFile(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}
HOOK_ALIAS(creat64, creat);

HOOK(FILE*, fopen, const char* path, const char* mode) {
  if (path != nullptr && !Writes(FlagsOf(mode))) {
    const int fd = OpenSeededSource(path, strchr(mode, 'e') != nullptr);
    if (fd >= 0) return StreamOfSource(fd);
    const int own = OpenMachineFile(path, strchr(mode, 'e') != nullptr);
    if (own >= 0) return fdopen(own, mode);
  }
  return OpenStream(path, mode, [&](const char* guarded) { return NEXT(fopen)(guarded, mode); });
}
HOOK_ALIAS(fopen64, fopen);

HOOK(FILE*, freopen, const char* path, const char* mode, FILE* stream) {
  return OpenStream(path, mode,
                    [&](const char* guarded) { return NEXT(freopen)(guarded, mode, stream); });
}
HOOK_ALIAS(freopen64, freopen);

HOOK(int, unlinkat, int at, const char* path, int flags) {
  const GuardedPath guarded(path, at, /*follow=*/false);
  Retire(at, guarded.c_str(), /*follow=*/false);
  NoteChange(at, guarded.c_str());
  return guarded.Checked(WithErrno(Raw(SYS_unlinkat, at, guarded.c_str(), flags)));
}

HOOK(int, unlink, const char* path) { return hook_unlinkat(AT_FDCWD, path, 0); }

HOOK(int, remove, const char* path) {
  const int result = hook_unlink(path);
  return result != 0 && errno == EISDIR ? hook_unlinkat(AT_FDCWD, path, AT_REMOVEDIR) : result;
}

HOOK(int, renameat2, int from_at, const char* from, int to_at, const char* to, unsigned flags) {
  const GuardedPath source(from, from_at, /*follow=*/false);
  const GuardedPath target(to, to_at, /*follow=*/false);
  BeforeChange(to);
  PathBuffer before;
  const bool observed = InRun() && Locate(from_at, source.c_str(), before);
  if (observed && flags == 0) Retire(to_at, target.c_str(), /*follow=*/false);
  long result = Raw(SYS_renameat2, from_at, source.c_str(), to_at, target.c_str(), flags);
  if (result == -EXDEV && observed && flags == 0) {
    result = MoveAcrossLayers(from_at, source.c_str(), to_at, target.c_str());
  }
  if (result == 0 && observed) NoteRenamed(from_at, source.c_str(), to_at, target.c_str());
  return target.Checked(source.Checked(WithErrno(result)));
}

HOOK(int, renameat, int from_at, const char* from, int to_at, const char* to) {
  return hook_renameat2(from_at, from, to_at, to, 0);
}

HOOK(int, rename, const char* from, const char* to) {
  return hook_renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

HOOK(int, linkat, int from_at, const char* from, int to_at, const char* to, int flags) {
  const GuardedPath source(from, from_at, (flags & AT_SYMLINK_FOLLOW) != 0);
  const GuardedPath target(to, to_at, /*follow=*/false);
  BeforeChange(to);
  NoteExaminedInput(from_at, source.c_str());
  long result = Raw(SYS_linkat, from_at, source.c_str(), to_at, target.c_str(), flags);
  if (result == -EXDEV && InRun())
    result = CopyAcrossLayers(from_at, source.c_str(), to_at, target.c_str());
  if (result == 0) NoteLinked(from_at, source.c_str(), to_at, target.c_str());
  if (result == -EOVERFLOW) source.NoteFailure(EOVERFLOW);
  return target.Checked(WithErrno(result));
}

HOOK(int, link, const char* from, const char* to) {
  return hook_linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

}  // namespace lockstep::engine::preload
