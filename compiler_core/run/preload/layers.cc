#include "compiler_core/run/preload/layers.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/mirror.h"

namespace lockstep::engine::preload {
namespace {

long MoveEntries(long from, long to) {
  alignas(dirent) char buffer[1024];
  for (bool moved = true; moved;) {
    // Read from the start each time, since removing entries invalidates the position.
    moved = false;
    Raw(SYS_lseek, from, 0, SEEK_SET);
    const long size = Raw(SYS_getdents64, from, buffer, sizeof buffer);
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent*>(buffer + at);
      at += entry->d_reclen;
      if (IsListed(entry->d_name, ". ..")) continue;
      const long result = MoveAcrossLayers(static_cast<int>(from), entry->d_name,
                                           static_cast<int>(to), entry->d_name);
      if (result != 0) return result;
      moved = true;
    }
  }
  return 0;
}

}  // namespace

long CopyContent(long from, long to, off_t size) {
  for (off_t at = 0; at < size;) {
    const long count = Raw(SYS_sendfile, to, from, &at, size - at);
    if (count <= 0) return count < 0 ? count : -EIO;
  }
  return 0;
}

// A folder's entries are moved, not copied.
long CopyAcrossLayers(int from_at, const char* from, int to_at, const char* to) {
  struct stat info{};
  if (Raw(SYS_newfstatat, from_at, from, &info, AT_SYMLINK_NOFOLLOW) != 0) return -EXDEV;
  if (S_ISLNK(info.st_mode)) {
    char target[PATH_MAX] = {};
    Raw(SYS_readlinkat, from_at, from, target, sizeof target - 1);
    return Raw(SYS_symlinkat, target, to_at, to);
  }
  const bool folder = S_ISDIR(info.st_mode);
  if (!folder && !S_ISREG(info.st_mode)) return -EXDEV;
  const long source = Raw(SYS_openat, from_at, from, O_RDONLY | O_CLOEXEC);
  if (source < 0) return -EXDEV;
  long result = folder ? Raw(SYS_mkdirat, to_at, to, 0700) : 0;
  if (result == 0) {
    result = Raw(SYS_openat, to_at, to,
                 O_CLOEXEC | (folder ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL), 0600);
  }
  if (const long target = result; target >= 0) {
    result = folder ? MoveEntries(source, target) : CopyContent(source, target, info.st_size);
    const timespec times[] = {info.st_atim, info.st_mtim};
    Raw(SYS_fchmod, target, info.st_mode);
    Raw(SYS_utimensat, target, nullptr, times, 0);
    Raw(SYS_close, target);
  }
  Raw(SYS_close, source);
  return result;
}

long MoveAcrossLayers(int from_at, const char* from, int to_at, const char* to) {
  struct stat info{};
  if (Raw(SYS_newfstatat, from_at, from, &info, AT_SYMLINK_NOFOLLOW) != 0) return -EXDEV;
  const int kind = S_ISDIR(info.st_mode) ? AT_REMOVEDIR : 0;
  long result = Raw(SYS_unlinkat, to_at, to, kind);
  if (result == 0 || result == -ENOENT) result = CopyAcrossLayers(from_at, from, to_at, to);
  return result == 0 ? Raw(SYS_unlinkat, from_at, from, kind) : result;
}

bool IsCutOffPipe(int at, const char* path) {
  struct stat info{};
  // Without a mount namespace Lockstep mounts no overlay, so the pipe works as it does outside.
  if (!InRun() || InMirror() || Raw(SYS_newfstatat, at, path, &info, 0) != 0 ||
      !S_ISFIFO(info.st_mode) || ToNanoseconds(info.st_ctim) >= Shared().started) {
    return false;
  }
  if (Shared().refuses_old_pipes != 0) return true;
  struct statfs disk{};
  const long pipe = Raw(SYS_openat, at, path, O_PATH | O_CLOEXEC);
  Raw(SYS_fstatfs, pipe, &disk);
  Raw(SYS_close, pipe);
  // A pipe that is passed through is mounted read-only.
  return disk.f_type == OVERLAYFS_SUPER_MAGIC && (disk.f_flags & ST_RDONLY) == 0;
}

}  // namespace lockstep::engine::preload
