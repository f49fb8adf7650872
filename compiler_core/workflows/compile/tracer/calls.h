#pragma once

// The system calls at which lockstep-lookups stops a process, and what each does to which path.

#include <sys/syscall.h>

#include "compiler_core/workflows/compile/lookup_log.h"

namespace lockstep::engine::lookup_log {

inline constexpr int kNoArgument = -1;

// These are newer than the headers that Lockstep is built with, and the same on every architecture.
inline constexpr int kIoUringSetup = 425;
inline constexpr int kOpenat2 = 437;
inline constexpr int kFaccessat2 = 439;
inline constexpr int kFchmodat2 = 452;

// The members after `kind` are indexes of arguments. A call with two paths has two entries.
struct Call {
  int number;
  Kind kind;
  // The descriptor from which a relative path starts, or that stands for the file itself.
  int folder = kNoArgument;
  int path = kNoArgument;
  // For open: the flags that say whether it writes.
  int flags = kNoArgument;
};

inline constexpr Call kCalls[] = {
#ifdef SYS_open
    {SYS_open, Kind::kRead, kNoArgument, 0, 1},
    {SYS_creat, Kind::kOverwrite, kNoArgument, 0},
    {SYS_stat, Kind::kExamine, kNoArgument, 0},
    {SYS_lstat, Kind::kExamine, kNoArgument, 0},
    {SYS_access, Kind::kProbe, kNoArgument, 0},
    {SYS_readlink, Kind::kProbe, kNoArgument, 0},
    {SYS_mkdir, Kind::kCreate, kNoArgument, 0},
    {SYS_mknod, Kind::kCreate, kNoArgument, 0},
    {SYS_symlink, Kind::kCreate, kNoArgument, 1},
    {SYS_unlink, Kind::kRemove, kNoArgument, 0},
    {SYS_rmdir, Kind::kRemove, kNoArgument, 0},
    {SYS_rename, Kind::kRead, kNoArgument, 0},
    {SYS_rename, Kind::kRemove, kNoArgument, 0},
    {SYS_rename, Kind::kRename, kNoArgument, 1},
    {SYS_link, Kind::kRead, kNoArgument, 0},
    {SYS_link, Kind::kAlter, kNoArgument, 0},
    {SYS_link, Kind::kCreate, kNoArgument, 1},
    {SYS_link, Kind::kAlter, kNoArgument, 1},
    {SYS_chmod, Kind::kChmod, kNoArgument, 0},
    {SYS_chown, Kind::kAlter, kNoArgument, 0},
    {SYS_lchown, Kind::kAlter, kNoArgument, 0},
    {SYS_utime, Kind::kAlter, kNoArgument, 0},
    {SYS_utimes, Kind::kAlter, kNoArgument, 0},
    {SYS_futimesat, Kind::kAlter, 0, 1},
#endif
    {SYS_openat, Kind::kRead, 0, 1, 2},
    {kOpenat2, Kind::kRead, 0, 1, 2},
    {SYS_execve, Kind::kRead, kNoArgument, 0},
    {SYS_execveat, Kind::kRead, 0, 1},
    {SYS_chdir, Kind::kProbe, kNoArgument, 0},
    {SYS_newfstatat, Kind::kExamine, 0, 1},
    {SYS_statx, Kind::kExamine, 0, 1},
    {SYS_faccessat, Kind::kProbe, 0, 1},
    {kFaccessat2, Kind::kProbe, 0, 1},
    {SYS_readlinkat, Kind::kProbe, 0, 1},
    {SYS_mkdirat, Kind::kCreate, 0, 1},
    {SYS_mknodat, Kind::kCreate, 0, 1},
    {SYS_symlinkat, Kind::kCreate, 1, 2},
    {SYS_unlinkat, Kind::kRemove, 0, 1},
    {SYS_renameat, Kind::kRead, 0, 1},
    {SYS_renameat, Kind::kRemove, 0, 1},
    {SYS_renameat, Kind::kRename, 2, 3},
    {SYS_renameat2, Kind::kRead, 0, 1},
    {SYS_renameat2, Kind::kRemove, 0, 1},
    {SYS_renameat2, Kind::kProbe, 2, 3},
    {SYS_renameat2, Kind::kRename, 2, 3},
    {SYS_linkat, Kind::kRead, 0, 1},
    {SYS_linkat, Kind::kAlter, 0, 1},
    {SYS_linkat, Kind::kCreate, 2, 3},
    {SYS_linkat, Kind::kAlter, 2, 3},
    {SYS_truncate, Kind::kRead, kNoArgument, 0},
    {SYS_truncate, Kind::kUpdate, kNoArgument, 0},
    {SYS_fchmod, Kind::kChmod, 0},
    {SYS_fchmodat, Kind::kChmod, 0, 1},
    {kFchmodat2, Kind::kChmod, 0, 1},
    {SYS_fchown, Kind::kAlter, 0},
    {SYS_fchownat, Kind::kAlter, 0, 1},
    {SYS_utimensat, Kind::kAlter, 0, 1},
    {SYS_setxattr, Kind::kAlter, kNoArgument, 0},
    {SYS_fsetxattr, Kind::kAlter, 0},
    {SYS_flock, Kind::kSideEffect},
    {SYS_uname, Kind::kMachine},
    {SYS_getuid, Kind::kMachine},
    {SYS_geteuid, Kind::kMachine},
    {SYS_sched_getaffinity, Kind::kMachine},
    // What a server elsewhere, or the kernel itself, does for the process cannot be seen.
    {SYS_connect, Kind::kUnseen},
    {kIoUringSetup, Kind::kUnseen},
};

}  // namespace lockstep::engine::lookup_log
