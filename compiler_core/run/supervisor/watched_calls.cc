#include "compiler_core/run/supervisor/watched_calls.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <cstddef>

namespace lockstep::engine::supervisor {
namespace {

using enum WatchedCall::Action;
constexpr int8_t kNone = WatchedCall::kNone;

// Newer than some distributions' headers. They are the same on every architecture.
constexpr int kOpenat2 = 437;
constexpr int kFchmodat2 = 452;
constexpr int kSetxattrat = 463;
constexpr int kRemovexattrat = 466;
constexpr int kFileSetattr = 469;
constexpr uint32_t kSetFlagsRequest = _IOW('f', 2, long);
constexpr uint32_t kNotifySupervisor = 0x7fc00000;

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

constexpr WatchedCall kCalls[] = {
    {SYS_openat, kOpen, 0, 1, 2},
    {kOpenat2, kOpenHow, 0, 1, 2},
    {SYS_newfstatat, kExamine, 0, 1},
    {SYS_mkdirat, kCreate, 0, 1},
    {SYS_mknodat, kCreate, 0, 1},
    {SYS_symlinkat, kCreate, 1, 2},
    {SYS_linkat, kCreate, 2, 3},
    {SYS_unlinkat, kRemove, 0, 1},
    {SYS_renameat, kRemove, 0, 1},
    {SYS_renameat, kReplace, 2, 3},
    {SYS_renameat2, kRemove, 0, 1},
    {SYS_renameat2, kReplace, 2, 3},
    {SYS_truncate, kChange, kNone, 0},
    {SYS_fchmod, kChange, 0, kNone},
    {SYS_fchmodat, kChange, 0, 1},
    {kFchmodat2, kChange, 0, 1, 3},
    {SYS_fchown, kChange, 0, kNone},
    {SYS_fchownat, kChange, 0, 1, 4},
    {SYS_utimensat, kChange, 0, 1, 3},
    {SYS_setxattr, kChange, kNone, 0},
    {SYS_lsetxattr, kChangeLink, kNone, 0},
    {SYS_fsetxattr, kChange, 0, kNone},
    {kSetxattrat, kChange, 0, 1, 2},
    {SYS_removexattr, kChange, kNone, 0},
    {SYS_lremovexattr, kChangeLink, kNone, 0},
    {SYS_fremovexattr, kChange, 0, kNone},
    {kRemovexattrat, kChange, 0, 1, 2},
    {kFileSetattr, kChange, 0, 1, 4},
    {SYS_ioctl, kSetFlags, 0, kNone},
    {SYS_bind, kBind, kNone, 1},
    {SYS_connect, kConnect, kNone, 1},
#if defined(__x86_64__)
    {SYS_open, kOpen, kNone, 0, 1},
    {SYS_stat, kExamine, kNone, 0},
    {SYS_creat, kOverwrite, kNone, 0},
    {SYS_mkdir, kCreate, kNone, 0},
    {SYS_mknod, kCreate, kNone, 0},
    {SYS_symlink, kCreate, kNone, 1},
    {SYS_link, kCreate, kNone, 1},
    {SYS_unlink, kRemove, kNone, 0},
    {SYS_rmdir, kRemove, kNone, 0},
    {SYS_rename, kRemove, kNone, 0},
    {SYS_rename, kReplace, kNone, 1},
    {SYS_chmod, kChange, kNone, 0},
    {SYS_chown, kChange, kNone, 0},
    {SYS_lchown, kChangeLink, kNone, 0},
    {SYS_utime, kChange, kNone, 0},
    {SYS_utimes, kChange, kNone, 0},
    {SYS_futimesat, kChange, 0, 1},
#endif
};

constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
constexpr sock_filter kNotify = BPF_STMT(BPF_RET | BPF_K, kNotifySupervisor);

sock_filter Load(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}

sock_filter LoadArgument(int index) {
  return Load(offsetof(seccomp_data, args) + index * sizeof(uint64_t));
}

// A conditional jump over `if_so` instructions if the test holds, and over `if_not` otherwise.
// `test` is BPF_JEQ or BPF_JSET.
sock_filter Skip(uint16_t test, uint32_t value, size_t if_so, size_t if_not) {
  return BPF_JUMP(static_cast<uint16_t>(BPF_JMP | test | BPF_K), value, static_cast<uint8_t>(if_so),
                  static_cast<uint8_t>(if_not));
}

std::vector<sock_filter> DecisionFor(const WatchedCall& call) {
  if (call.action == kSetFlags)
    return {LoadArgument(1), Skip(BPF_JEQ, kSetFlagsRequest, 0, 1), kNotify, kAllow};
  if (call.action == kExamine) return {kAllow};
  if (call.action != kOpen) return {kNotify};
  // O_ASYNC has no effect on open. The preloaded library sets it when it opens the event file, so
  // that those frequent calls are not stopped.
  return {LoadArgument(call.flags), Skip(BPF_JSET, O_ASYNC, 2, 0),
          Skip(BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, 0, 1), kNotify, kAllow};
}

}  // namespace

std::span<const WatchedCall> WatchedCalls() { return kCalls; }

std::vector<sock_filter> MakeCallFilter(const Plan& plan) {
  // The supervisor cannot read the calls of a 32-bit program. Without read-only mounts, such a
  // program could change the modes and times of real files, so it is ended at its first call.
  constexpr sock_filter kEnd = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
  std::vector<sock_filter> code = {Load(offsetof(seccomp_data, arch)),
                                   Skip(BPF_JEQ, kArchitecture, 1, 0),
                                   plan.mirror.empty() ? kAllow : kEnd};
  for (const WatchedCall& call : kCalls) {
    std::vector<sock_filter> decision = DecisionFor(call);
    const sock_filter high = Load(offsetof(seccomp_data, instruction_pointer) + sizeof(uint32_t));
    if (!plan.mirror.empty() && (call.action == kOpen || call.action == kExamine)) {
      decision.insert(decision.begin(), {high, Skip(BPF_JEQ, 0, 0, 1), kNotify});
    } else if (plan.watch == Plan::kWatchUncontrolled && call.action != kBind) {
      decision.insert(decision.begin(), {high, Skip(BPF_JEQ, 0, 1, 0), kAllow});
    }
    code.push_back(Load(offsetof(seccomp_data, nr)));
    code.push_back(Skip(BPF_JEQ, call.number, 0, decision.size()));
    code.insert(code.end(), decision.begin(), decision.end());
  }
  code.push_back(kAllow);
  return code;
}

}  // namespace lockstep::engine::supervisor
