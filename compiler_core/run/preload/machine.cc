#include "compiler_core/run/preload/machine.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "compiler_core/run/preload/hook.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::preload {
namespace {

const Control::Machine& Machine() { return Shared().machine; }

// The listed programs tell the kernel, or a daemon that asks the kernel, who their user is.
bool HasOtherUser() {
  return Machine().user != 0 &&
         !IsListed(program_invocation_short_name,
                   "unshare bwrap podman buildah apptainer singularity srun sbatch lockstep",
                   /*prefix=*/true);
}

// Swapping the two ids, and not just replacing one, keeps different owners different.
uint32_t Swapped(uint32_t id, uint32_t real, uint32_t shown) {
  if ((id != real && id != shown) || !HasOtherUser()) return id;
  return id == real ? shown : real;
}

long CpusOr(long real) { return Machine().cpus != 0 ? Machine().cpus : real; }

long MemoryOf(long real) {
  return Machine().memory_percent != 0 ? real / 100 * Machine().memory_percent : real;
}

}  // namespace

int OpenMachineFile(const char* path, bool close_on_exec) {
  if (Machine().has_files == 0 || !(IsWithin(path, "/proc") || IsWithin(path, "/sys"))) return -1;
  PathBuffer own;
  own << RunFolder() << "/" << wire::kMachineFolder << "/" << HashOfName(path);
  const long file = Raw(SYS_openat, AT_FDCWD, own.c_str(), close_on_exec ? O_CLOEXEC : O_RDONLY);
  return static_cast<int>(std::max(file, -1L));
}

uint64_t ShownInode(uint64_t inode, int at, const char* path) {
  // git would take every file for changed.
  if (Machine().inodes == 0 || IsListed(program_invocation_short_name, "git", /*prefix=*/true))
    return inode;
  if (Machine().inodes != Control::Machine::kInodesByPath) {
    // This is a permutation, and reverses the order of nearby numbers.
    constexpr uint64_t kLowBits = (1 << 20) - 1;
    return (inode ^ kLowBits) + (1 + Mix(Machine().inodes, 0) % 1000) * (kLowBits + 1);
  }
  const bool is_open = path == nullptr || path[0] == '\0';
  const long file = is_open ? at : Raw(SYS_openat, at, path, O_PATH | O_CLOEXEC);
  PathBuffer located;
  const bool found = file >= 0 && located.ReadPathOf(static_cast<int>(file));
  if (!is_open) Raw(SYS_close, file);
  return found ? 1 + (HashOfName(located.view()) >> 33) : inode;
}

uid_t ShownUser(uid_t real) { return Swapped(real, Machine().real_user, Machine().user); }
gid_t ShownGroup(gid_t real) { return Swapped(real, Machine().real_group, Machine().user); }
uid_t RealUser(uid_t shown) { return ShownUser(shown); }
gid_t RealGroup(gid_t shown) { return ShownGroup(shown); }

void ShowCpus(std::span<uint8_t> mask, uint32_t count) {
  if (count == 0) return;
  // Real CPUs come first, so that a program can still bind its threads to those that it sees.
  uint32_t left = count;
  for (const bool is_real : {true, false}) {
    for (size_t cpu = 0; cpu < mask.size() * CHAR_BIT; ++cpu) {
      uint8_t& byte = mask[cpu / CHAR_BIT];
      const uint8_t bit = 1 << cpu % CHAR_BIT;
      if (((byte & bit) != 0) != is_real) continue;
      byte = left != 0 ? byte | bit : byte & ~bit;
      left -= left != 0 ? 1 : 0;
    }
  }
}

void ShowMemory(struct sysinfo& info) {
  for (auto* size : {&info.totalram, &info.freeram, &info.bufferram, &info.sharedram})
    *size = MemoryOf(static_cast<long>(*size));
}

HOOK(int, sched_getaffinity, pid_t process, size_t size, uint8_t* mask) {
  const long used = Raw(SYS_sched_getaffinity, process, std::min<size_t>(size, INT_MAX), mask);
  if (used < 0) return static_cast<int>(WithErrno(used));
  std::fill(mask + used, mask + size, 0);
  ShowCpus({mask, size});
  return 0;
}

HOOK(int, pthread_getaffinity_np, pthread_t thread, size_t size, uint8_t* mask) {
  const int error = NEXT(pthread_getaffinity_np, "GLIBC_2.3.4")(thread, size, mask);
  if (error == 0) ShowCpus({mask, size});
  return error;
}

// A program may use the result as an index into an array with an entry for each CPU.
HOOK(int, sched_getcpu) {
  const int cpu = NEXT(sched_getcpu)();
  return cpu > 0 ? static_cast<int>(cpu % CpusOr(INT_MAX)) : cpu;
}

// Allocators call this while they start, when NEXT is not safe to use.
extern "C" long SystemConfiguration(int name) asm("__sysconf");

HOOK(long, sysconf, int name) {
  const long real = SystemConfiguration(name);
  if (name == _SC_NPROCESSORS_ONLN) return CpusOr(real);
  if (name == _SC_NPROCESSORS_CONF) return std::max(CpusOr(real), real);
  return name == _SC_PHYS_PAGES || name == _SC_AVPHYS_PAGES ? MemoryOf(real) : real;
}

HOOK(int, get_nprocs) { return static_cast<int>(hook_sysconf(_SC_NPROCESSORS_ONLN)); }

HOOK(long, get_phys_pages) { return hook_sysconf(_SC_PHYS_PAGES); }

HOOK(int, sysinfo, struct sysinfo* info) {
  const long result = Raw(SYS_sysinfo, info);
  if (result == 0) ShowMemory(*info);
  return static_cast<int>(WithErrno(result));
}

// A library that was preloaded after this one, such as fakeroot's, may have its own idea.
HOOK(uid_t, getuid) { return ShownUser(NEXT(getuid)()); }
HOOK(uid_t, geteuid) { return ShownUser(NEXT(geteuid)()); }
HOOK(gid_t, getgid) { return ShownGroup(NEXT(getgid)()); }
HOOK(gid_t, getegid) { return ShownGroup(NEXT(getegid)()); }

HOOK(int, setuid, uid_t user) { return NEXT(setuid)(RealUser(user)); }
HOOK(int, seteuid, uid_t user) { return NEXT(seteuid)(RealUser(user)); }
HOOK(int, setgid, gid_t group) { return NEXT(setgid)(RealGroup(group)); }
HOOK(int, setegid, gid_t group) { return NEXT(setegid)(RealGroup(group)); }

HOOK(int, setreuid, uid_t real, uid_t effective) {
  return NEXT(setreuid)(RealUser(real), RealUser(effective));
}

HOOK(int, setregid, gid_t real, gid_t effective) {
  return NEXT(setregid)(RealGroup(real), RealGroup(effective));
}

HOOK(int, setresuid, uid_t real, uid_t effective, uid_t saved) {
  return NEXT(setresuid)(RealUser(real), RealUser(effective), RealUser(saved));
}

HOOK(int, setresgid, gid_t real, gid_t effective, gid_t saved) {
  return NEXT(setresgid)(RealGroup(real), RealGroup(effective), RealGroup(saved));
}

HOOK(int, getresuid, uid_t* real, uid_t* effective, uid_t* saved) {
  const int result = NEXT(getresuid)(real, effective, saved);
  for (uid_t* user : {real, effective, saved}) *user = ShownUser(*user);
  return result;
}

HOOK(int, getresgid, gid_t* real, gid_t* effective, gid_t* saved) {
  const int result = NEXT(getresgid)(real, effective, saved);
  for (gid_t* group : {real, effective, saved}) *group = ShownGroup(*group);
  return result;
}

}  // namespace lockstep::engine::preload
