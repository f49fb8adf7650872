// Controls the times and device numbers that stat reports.
// - A file that was written in the run gets a time just before the start of the run's clock.
// - An older file in the tree looks Control::file_age seconds older, for the dimension `file-time`.
// - An overlay has the same device number in every run.
// - Inode numbers and owners are those of the run's machine (machine.h).
//
// The times on disk stay real. Calls that set a time convert it back.

#include "compiler_core/run/preload/file_status.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <utime.h>

#include <algorithm>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/machine.h"
#include "compiler_core/run/preload/paths.h"
#include "compiler_core/run/preload/reuse.h"

namespace lockstep::engine::preload {
namespace {

// Build tools decide by file times what is out of date, so they always see the real age of inputs.
bool IsBuildTool() {
  return IsListed(program_invocation_short_name, "make gmake ninja samu cmake");
}

// These programs need to see which of two written files is newer. All others see the same time for
// both, since the real interval is never the same twice.
bool ComparesTimes() {
  return IsBuildTool() ||
         IsListed(program_invocation_short_name, "sh dash bash test [ find ls cp rsync");
}

bool LiesInTree(int at, const char* path) {
  PathBuffer located;
  const bool names_descriptor = path == nullptr || path[0] == '\0';
  const long file = names_descriptor ? at : Raw(SYS_openat, at, path, O_PATH | O_CLOEXEC);
  if (file < 0 && file != AT_FDCWD) return false;
  located.ReadPathOf(static_cast<int>(file));
  if (!names_descriptor) Raw(SYS_close, file);
  // Leave installed packages alone. If they looked older, Python would compile them all again.
  return IsWithin(located.view(), Shared().tree) &&
         located.view().find("/site-packages/") == std::string_view::npos;
}

// Turns a file's true modification time into the one to show.
void ShowModified(int at, const char* path, timespec& modified) {
  const Control& control = Shared();
  const time_t start = control.started / kSecond;
  if (modified.tv_sec > start && modified.tv_sec > RealTime(CLOCK_REALTIME) / kSecond + 1) return;
  if (const int64_t since = ToNanoseconds(modified) - control.started; since >= 0) {
    if (control.clock == 0) return;
    // Use the second before the clock's start, so that no file seems to come from the future. To
    // keep the order of files, real time is compressed into that second.
    constexpr int64_t kCompression = 100'000;
    modified = {control.clock - 1,
                ComparesTimes() ? std::min(since / kCompression, kSecond - 1) : 0};
  } else if (control.file_age != 0 && modified.tv_sec > control.file_age &&
             !control.chosen_times.Has(modified.tv_sec) && !IsBuildTool() &&
             (control.ages_all_inputs != 0 || LiesInTree(at, path))) {
    modified.tv_sec -= control.file_age;
  }
}

// Returns the time to show as a file's ctime, atime and birth time. For a file from before the run,
// the real values depend on when the view was made, so its mtime is shown instead.
timespec ShownChange(timespec changed, const timespec& modified) {
  if (ToNanoseconds(changed) < Shared().started) return modified;
  ShowModified(AT_FDCWD, "", changed);
  return changed;
}

dev_t ShownDevice(dev_t device) {
  for (const DeviceAlias& alias : Shared().devices) {
    if (alias.actual == 0) break;
    if (alias.actual == device) return alias.shown;
  }
  return device;
}

bool IsOnDisk(mode_t mode) { return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode); }

int Stat(int at, const char* path, struct stat* info, int flags) {
  const GuardedPath guarded(path, at, (flags & AT_SYMLINK_NOFOLLOW) == 0);
  const long result = Raw(SYS_newfstatat, at, guarded.c_str(), info, flags);
  if (result == 0 && InRun()) ShowStatus(at, guarded.c_str(), *info);
  return static_cast<int>(WithErrno(result));
}

int SetTimes(int at, const char* path, const timespec* times, int flags) {
  timespec stored[2] = {{0, UTIME_NOW}, {0, UTIME_NOW}};
  if (times != nullptr) std::transform(times, times + 2, stored, StoredTime);
  const GuardedPath guarded(path, at, (flags & AT_SYMLINK_NOFOLLOW) == 0);
  if (guarded.RefusesChange()) return -1;
  return guarded.Checked(WithErrno(Raw(SYS_utimensat, at, guarded.c_str(), stored, flags)));
}

}  // namespace

timespec StoredTime(const timespec& time) {
  const bool shown = Shared().clock != 0 && time.tv_nsec < kSecond &&
                     time.tv_sec >= Shared().clock - 1 && time.tv_sec <= ShownTime() / kSecond;
  if (!shown && !IsBuildTool()) Shared().chosen_times.Add(time.tv_sec);
  return shown ? timespec{0, UTIME_NOW} : time;
}

void ShowStatus(int at, const char* path, struct stat& info) {
  NoteExaminedInput(at, path, info);
  info.st_dev = ShownDevice(info.st_dev);
  if (IsOnDisk(info.st_mode)) info.st_ino = ShownInode(info.st_ino, at, path);
  info.st_uid = ShownUser(info.st_uid);
  info.st_gid = ShownGroup(info.st_gid);
  ShowModified(at, path, info.st_mtim);
  if (Shared().clock != 0) info.st_atim = info.st_ctim = ShownChange(info.st_ctim, info.st_mtim);
}

void ShowStatus(int at, const char* path, struct statx& info) {
  NoteExaminedInput(at, path);
  const dev_t device = ShownDevice(makedev(info.stx_dev_major, info.stx_dev_minor));
  info.stx_dev_major = major(device);
  info.stx_dev_minor = minor(device);
  if (IsOnDisk(info.stx_mode)) info.stx_ino = ShownInode(info.stx_ino, at, path);
  info.stx_uid = ShownUser(info.stx_uid);
  info.stx_gid = ShownGroup(info.stx_gid);
  timespec modified{info.stx_mtime.tv_sec, info.stx_mtime.tv_nsec};
  ShowModified(at, path, modified);
  info.stx_mtime.tv_sec = modified.tv_sec;
  info.stx_mtime.tv_nsec = modified.tv_nsec;
  if (Shared().clock == 0) return;
  const timespec changed = ShownChange({info.stx_ctime.tv_sec, info.stx_ctime.tv_nsec}, modified);
  info.stx_ctime.tv_sec = changed.tv_sec;
  info.stx_ctime.tv_nsec = changed.tv_nsec;
  info.stx_atime = info.stx_btime = info.stx_ctime;
}

int StatPath(const char* path, struct stat* info, bool follow) {
  return Stat(AT_FDCWD, path, info, follow ? 0 : AT_SYMLINK_NOFOLLOW);
}

int StatExtended(int at, const char* path, int flags, unsigned mask, struct statx* info) {
  const GuardedPath guarded(path, at, (flags & AT_SYMLINK_NOFOLLOW) == 0);
  const long result = Raw(SYS_statx, at, guarded.c_str(), flags, mask | STATX_MTIME, info);
  if (result == 0 && InRun()) ShowStatus(at, guarded.c_str(), *info);
  return static_cast<int>(WithErrno(result));
}

HOOK(int, statx, int at, const char* path, int flags, unsigned mask, struct statx* info) {
  return StatExtended(at, path, flags, mask, info);
}

// Programs built against glibc before 2.33 call the second form of each.
#define HOOK_STAT(name, old_name, parameters, arguments)                                      \
  HOOK(int, name, LOCKSTEP_UNWRAP parameters) { return Stat arguments; }                      \
  HOOK_ALIAS(name##64, name);                                                                 \
  HOOK(int, old_name, int /*version*/, LOCKSTEP_UNWRAP parameters) { return Stat arguments; } \
  HOOK_ALIAS(old_name##64, old_name)

HOOK_STAT(stat, __xstat, (const char* path, struct stat* info), (AT_FDCWD, path, info, 0));
HOOK_STAT(lstat, __lxstat, (const char* path, struct stat* info),
          (AT_FDCWD, path, info, AT_SYMLINK_NOFOLLOW));
HOOK_STAT(fstat, __fxstat, (int fd, struct stat* info),
          (fd < 0 ? -1 : fd, "", info, AT_EMPTY_PATH));
HOOK_STAT(fstatat, __fxstatat, (int at, const char* path, struct stat* info, int flags),
          (at, path, info, flags));

HOOK(int, utimensat, int at, const char* path, const timespec* times, int flags) {
  return SetTimes(at, path, times, flags);
}

HOOK(int, futimens, int fd, const timespec* times) { return SetTimes(fd, nullptr, times, 0); }

HOOK(int, utimes, const char* path, const timeval* times) {
  if (times == nullptr) return SetTimes(AT_FDCWD, path, nullptr, 0);
  const timespec exact[] = {{times[0].tv_sec, times[0].tv_usec * 1000},
                            {times[1].tv_sec, times[1].tv_usec * 1000}};
  return SetTimes(AT_FDCWD, path, exact, 0);
}

HOOK(int, utime, const char* path, const utimbuf* times) {
  if (times == nullptr) return SetTimes(AT_FDCWD, path, nullptr, 0);
  const timespec exact[] = {{times->actime, 0}, {times->modtime, 0}};
  return SetTimes(AT_FDCWD, path, exact, 0);
}

}  // namespace lockstep::engine::preload
