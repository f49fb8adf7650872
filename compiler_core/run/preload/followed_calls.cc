#include "compiler_core/run/preload/followed_calls.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/directory.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/file_events.h"
#include "compiler_core/run/preload/file_status.h"
#include "compiler_core/run/preload/followed_state.h"
#include "compiler_core/run/preload/followed_threads.h"
#include "compiler_core/run/preload/identity.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/machine.h"
#include "compiler_core/run/preload/paths.h"
#include "compiler_core/run/preload/random.h"
#include "compiler_core/run/preload/reuse.h"
#include "compiler_core/run/preload/sockets.h"
#include "compiler_core/run/preload/speed.h"

namespace lockstep::engine::preload {
namespace {

// Newer than some distributions' headers. They are the same on every architecture.
constexpr int kOpenat2 = 437;
constexpr int kFaccessat2 = 439;
constexpr int kPidfdOpen = 434;
constexpr int kPidfdGetfd = 438;
// Shorter sleeps are a runtime's polling, of which there is more or less from run to run.
constexpr int64_t kShortestCountedSleep = 20 * kMillisecond;
constexpr uint64_t kWorkingDirectory = AT_FDCWD;

// A file that a thread has named, as a descriptor and a path that the follower can use.
class Named {
 public:
  Named(int thread, uint64_t at, uint64_t path = 0) {
    PathBuffer name;
    if (static_cast<int>(at) == AT_FDCWD) {
      name << "cwd";
    } else {
      name << "fd/" << uint64_t{static_cast<uint32_t>(at)};
    }
    at_ = static_cast<int>(OpenOfThread(thread, name.view(), O_PATH));
    // The first piece ends with its page, in case the next page is not mapped.
    const size_t first = std::min(PATH_MAX - path % PATH_MAX, sizeof path_ - 1);
    if (path != 0) Memory{thread}.ReadBytes(path, path_, first);
    if (path != 0 && strlen(path_) == first)
      Memory{thread}.ReadBytes(path + first, path_ + first, sizeof path_ - 1 - first);
  }
  Named(const Named&) = delete;
  Named& operator=(const Named&) = delete;
  ~Named() { Raw(SYS_close, at_); }

  int at() const { return at_; }
  const char* path() const { return path_; }
  // Also notes the lookup, as each hook does.
  void NoteResult(int64_t result) const {
    if (result < 0) GuardedPath(path_, at_).NoteFailure(static_cast<int>(-result));
  }

 private:
  int at_;
  char path_[PATH_MAX] = "";
};

// Rewrites the calls that only x86-64 has as the calls that replaced them.
void Modernise([[maybe_unused]] FollowedCall& call) {
#ifdef __x86_64__
  const auto [a, b, c, d, e, f] = call.arguments;
  const auto is = [&](int64_t number, std::array<uint64_t, 6> arguments) {
    call.number = number;
    call.arguments = arguments;
  };
  constexpr uint64_t kHere = kWorkingDirectory;
  if (call.number == SYS_open) is(SYS_openat, {kHere, a, b});
  if (call.number == SYS_creat) is(SYS_openat, {kHere, a, O_WRONLY | O_CREAT | O_TRUNC});
  if (call.number == SYS_stat || call.number == SYS_lstat) is(SYS_newfstatat, {kHere, a, b});
  if (call.number == SYS_access) is(SYS_faccessat, {kHere, a});
  if (call.number == SYS_unlink || call.number == SYS_rmdir) is(SYS_unlinkat, {kHere, a});
  if (call.number == SYS_rename) is(SYS_renameat, {kHere, a, kHere, b});
  if (call.number == SYS_link) is(SYS_linkat, {kHere, a, kHere, b});
  if (call.number == SYS_symlink) is(SYS_symlinkat, {a, kHere, b});
  if (call.number == SYS_mkdir) is(SYS_mkdirat, {kHere, a});
#endif
}

// The index of the argument with the call's deadline, if it waits until a given time. Zero
// otherwise.
int DeadlineOf(const FollowedCall& call) {
  const auto [a, b, c, d, e, f] = call.arguments;
  const bool is_absolute =
      (b & FUTEX_CLOCK_REALTIME) != 0 || (b & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  if (call.number == SYS_futex && is_absolute) return d != 0 ? 3 : 0;
  return call.number == SYS_clock_nanosleep && (b & TIMER_ABSTIME) != 0 ? 2 : 0;
}

// Sets an argument of the thread's call, other than the first, to `value(stack pointer)`.
template <typename Value>
void SetArgument(int thread, int index, Value value) {
  Registers registers(thread);
#ifdef __x86_64__
  // `open` has no descriptor before its path.
  if (registers.all.orig_rax == SYS_open) --index;
#endif
  registers.argument(index) = value(registers.stack());
  registers.Store();
}

void SetResult(int thread, uint64_t result) {
  Registers registers(thread);
  registers.result() = result;
  registers.Store();
}

// Points an argument at `substitute` for the length of the call. What it pointed at stays as it is,
// since other threads may read that. The substitute lies just below the part of the stack in use.
template <typename T>
void Substitute(FollowedCall& call, int index, const T& substitute) {
  constexpr uint64_t kRedZone = 128;
  static_assert(sizeof(T) <= 32, "Go's stacks have little room to spare");
  call.substituted = index;
  SetArgument(call.thread, index, [&](uint64_t stack) {
    Memory{call.thread}.Write(stack - kRedZone - sizeof(T), substitute);
    return stack - kRedZone - sizeof(T);
  });
}

// Returns whether the run has its own version of the file, which the call then opens instead.
bool SubstituteMachineFile(FollowedCall& call, const char* path) {
  if ((call.arguments[2] & O_ACCMODE) != O_RDONLY) return false;
  call.machine_file = std::max(OpenMachineFile(path, /*close_on_exec=*/true), 0);
  if (call.machine_file == 0) return false;
  PathBuffer own;
  own << "/proc/" << static_cast<uint64_t>(Raw(SYS_getpid)) << "/fd/"
      << static_cast<uint64_t>(call.machine_file);
  std::array<char, 32> name{};
  own.view().copy(name.data(), name.size() - 1);
  Substitute(call, 1, name);
  return true;
}

// Sets a file's times once more, as the hook would have stored them.
void AfterSettingTimes(const FollowedCall& call) {
  const auto [at, path, given, flags, e, f] = call.arguments;
  auto times = Memory{call.thread}.Read<std::array<timespec, 2>>(given);
  std::ranges::transform(times, times.begin(), StoredTime);
  const Named file(call.thread, at, path);
  Raw(SYS_utimensat, file.at(), file.path(), times.data(), flags | (path == 0 ? AT_EMPTY_PATH : 0));
}

void FillWithRandom(const Memory& memory, uint64_t address, int64_t size) {
  char block[4096];
  for (int64_t at = 0; at < size; at += sizeof block) {
    const size_t count = std::min<size_t>(size - at, sizeof block);
    FillRandom(block, count);
    memory.WriteBytes(address + at, block, count);
  }
}

// The follower only looks at what is read once the program has opened a source of random bytes.
bool reads_random;

bool IsRandomDevice(int fd) {
  struct stat info{};
  return Raw(SYS_fstat, fd, &info) == 0 && S_ISCHR(info.st_mode) &&
         (info.st_rdev == makedev(1, 8) || info.st_rdev == makedev(1, 9));
}

// Arranges the entries that one call of getdents64 gave. A larger folder is arranged piece by
// piece.
void ArrangeListing(const FollowedCall& call, size_t size) {
  constexpr size_t kLeastEntry = 24;
  const Memory memory{call.thread};
  auto* given = static_cast<char*>(SystemMalloc(2 * size));
  auto** list = static_cast<dirent**>(SystemCalloc(size / kLeastEntry + 1, sizeof(dirent*)));
  if (given != nullptr && list != nullptr) {
    memory.ReadBytes(call.arguments[1], given, size);
    size_t count = 0;
    for (size_t at = 0; at < size; at += std::max<size_t>(list[count++]->d_reclen, kLeastEntry))
      list[count] = reinterpret_cast<dirent*>(given + at);
    const off_t end = list[count - 1]->d_off;
    const Named folder(call.thread, call.arguments[0]);
    BeforeListing(folder.at());
    ArrangeEntries(folder.at(), {list, count});
    list[count - 1]->d_off = end;
    char* to = given + size;
    for (const dirent* entry : std::span(list, count))
      to = std::copy_n(reinterpret_cast<const char*>(entry), entry->d_reclen, to);
    memory.WriteBytes(call.arguments[1], given + size, size);
  }
  SystemFree(given);
  SystemFree(static_cast<void*>(list));
}

// A copy of one of the thread's sockets, or a negative number before Linux 5.6.
long CopySocket(int thread, uint64_t socket) {
  char text[512] = "";
  const long status = OpenOfThread(thread, "status", O_RDONLY);
  Raw(SYS_read, status, text, sizeof text - 1);
  Raw(SYS_close, status);
  const char* line = strstr(text, "Tgid:");
  const long process = Raw(kPidfdOpen, line != nullptr ? strtol(line + 5, nullptr, 10) : thread, 0);
  const long copy = Raw(kPidfdGetfd, process, socket, 0);
  Raw(SYS_close, process);
  return copy;
}

void AfterSocketCall(const FollowedCall& call, int64_t result) {
  const auto [socket, pointer, size, d, e, f] = call.arguments;
  sockaddr_storage storage{};
  const socklen_t length = std::min<socklen_t>(size, sizeof storage);
  if (call.number != SYS_listen) Memory{call.thread}.ReadBytes(pointer, &storage, length);
  const auto* address = reinterpret_cast<const sockaddr*>(&storage);
  const auto copy = static_cast<int>(CopySocket(call.thread, socket));
  const int error = static_cast<int>(-result);
  if (call.number == SYS_bind) NoteBinding(address, length, error);
  if (call.number == SYS_connect) NoteConnection(copy, address, length, error);
  if (call.number == SYS_listen && error == 0) NoteListening(copy);
  Raw(SYS_close, copy);
}

void AfterTimeCall(const FollowedCall& call, int64_t result) {
  const auto [a, b, c, d, e, f] = call.arguments;
  const Memory memory{call.thread};
  if (call.number == SYS_clock_gettime && result == 0 && !IsShown(static_cast<clockid_t>(a))) {
    const int64_t real = ToNanoseconds(memory.Read<timespec>(b));
    return memory.Write(b, ToTimespec(ShownElapsed(static_cast<clockid_t>(a), real)));
  }
  if (Shared().clock == 0) return;
  if (DeadlineOf(call) != 0) {
    if (result == (call.number == SYS_futex ? -ETIMEDOUT : 0)) DeadlinePassed(call.deadline);
  } else if (call.number == SYS_nanosleep || call.number == SYS_clock_nanosleep) {
    const int64_t length = ToNanoseconds(call.deadline);
    if (result == 0 && length >= kShortestCountedSleep) Shared().slept += length;
  } else if (call.number == SYS_clock_gettime && IsShown(static_cast<clockid_t>(a))) {
    memory.Write(b, ToTimespec(ShownTime()));
  } else if (call.number == SYS_gettimeofday && a != 0) {
    const timespec now = ToTimespec(ShownTime());
    memory.Write(a, timeval{now.tv_sec, now.tv_nsec / kMicrosecond});
  }
#ifdef __x86_64__
  if (call.number == SYS_time) {
    const time_t now = ShownTime() / kSecond;
    memory.Write(a, now);
    SetResult(call.thread, now);
  }
#endif
}

void AfterFileCall(const FollowedCall& call, int64_t result) {
  const auto [a, b, c, d, e, f] = call.arguments;
  const Memory memory{call.thread};
  const bool is_link = call.number == SYS_symlinkat;
  const Named file(call.thread, is_link ? b : a, call.number == SYS_fstat ? 0 : is_link ? c : b);
  if (result < 0) return file.NoteResult(result);
  if (call.number == SYS_openat) {
    const Named opened(call.thread, result);
    reads_random |= IsRandomDevice(opened.at());
    AfterOpen(opened.at(), file.path(), static_cast<int>(c), call.is_new);
  } else if (call.number == SYS_fstat || call.number == SYS_newfstatat) {
    memory.Edit<struct stat>(call.number == SYS_fstat ? b : c,
                             [&](struct stat& info) { ShowStatus(file.at(), file.path(), info); });
  } else if (call.number == SYS_statx) {
    memory.Edit<struct statx>(e, [&](auto& info) { ShowStatus(file.at(), file.path(), info); });
  } else if (call.number == SYS_faccessat || call.number == kFaccessat2) {
    NoteExaminedInput(file.at(), file.path());
  } else if (call.number == SYS_mkdirat || is_link) {
    NoteNewEntry(file.at(), file.path());
  } else if (call.number != SYS_unlinkat) {
    const Named target(call.thread, c, d);
    (call.number == SYS_linkat ? NoteLinked : NoteRenamed)(file.at(), file.path(), target.at(),
                                                           target.path());
  }
}

}  // namespace

void BeforeCall(FollowedCall& call) {
  const Memory memory{call.thread};
  Modernise(call);
  if (call.number == kOpenat2) {
    call.number = SYS_openat;
    call.arguments[2] = memory.Read<uint64_t>(call.arguments[2]);
  }
  const auto [a, b, c, d, e, f] = call.arguments;
  if (const int index = DeadlineOf(call); index != 0) {
    call.deadline = memory.Read<timespec>(call.arguments[index]);
    Substitute(call, index, RealDeadline(call.deadline));
  } else if ((call.number == SYS_timerfd_settime || call.number == SYS_timer_settime) &&
             (b & TIMER_ABSTIME) != 0 && c != 0) {
    const auto times = memory.Read<itimerspec>(c);
    Substitute(call, 2, itimerspec{times.it_interval, RealDeadline(times.it_value)});
  } else if (call.number == SYS_nanosleep ||
             (call.number == SYS_clock_nanosleep && (b & TIMER_ABSTIME) == 0)) {
    call.deadline = memory.Read<timespec>(call.number == SYS_nanosleep ? a : c);
  } else if (call.number == SYS_openat) {
    const Named file(call.thread, a, b);
    if (SubstituteMachineFile(call, file.path())) return;
    BeforeLookup(file.path());
    call.is_new = BeforeOpen(file.at(), file.path(), static_cast<int>(c));
  } else if (call.number == SYS_unlinkat) {
    const Named file(call.thread, a, b);
    Retire(file.at(), file.path(), /*follow=*/false);
    NoteChange(file.at(), file.path());
  } else if (call.number == SYS_renameat || call.number == SYS_renameat2) {
    const Named target(call.thread, c, d);
    BeforeChange(target.path());
    Retire(target.at(), target.path(), /*follow=*/false);
  }
}

void AfterCall(const FollowedCall& call, int64_t result) {
  const auto [a, b, c, d, e, f] = call.arguments;
  const Memory memory{call.thread};
  if (const int index = call.substituted; index != 0)
    SetArgument(call.thread, index, [&](uint64_t /*stack*/) { return call.arguments[index]; });
  if (call.machine_file != 0) {
    Raw(SYS_close, call.machine_file);
    return;
  }
  switch (call.number) {
    case SYS_openat:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_faccessat:
    case kFaccessat2:
    case SYS_mkdirat:
    case SYS_symlinkat:
    case SYS_unlinkat:
    case SYS_linkat:
    case SYS_renameat:
    case SYS_renameat2:
      return AfterFileCall(call, result);
    case SYS_bind:
    case SYS_listen:
    case SYS_connect:
      return AfterSocketCall(call, result);
    case SYS_getdents64:
      if (result > 0 && ListingsArranged()) ArrangeListing(call, result);
      return;
    case SYS_utimensat:
      if (result == 0 && c != 0) AfterSettingTimes(call);
      return;
    case SYS_getrandom:
      return FillWithRandom(memory, a, result);
    case SYS_read:
      if (reads_random && IsRandomDevice(Named(call.thread, a).at()))
        FillWithRandom(memory, b, result);
      return;
    case SYS_uname:
      return memory.Edit<utsname>(a, ShowSystem);
    case SYS_getuid:
    case SYS_geteuid:
      return SetResult(call.thread, ShownUser(result));
    case SYS_getgid:
    case SYS_getegid:
      return SetResult(call.thread, ShownGroup(result));
    case SYS_getresuid:
    case SYS_getresgid:
      for (const uint64_t address : {a, b, c}) {
        const auto id = memory.Read<uint32_t>(address);
        memory.Write(address, call.number == SYS_getresuid ? ShownUser(id) : ShownGroup(id));
      }
      return;
    case SYS_sysinfo:
      return memory.Edit<struct sysinfo>(a, ShowMemory);
    case SYS_sched_getaffinity: {
      std::array<uint8_t, 1024> mask{};
      const size_t size = std::clamp<int64_t>(result, 0, mask.size());
      memory.ReadBytes(c, mask.data(), size);
      ShowCpus({mask.data(), size}, IsShownOneCpu() ? 1 : Shared().machine.cpus);
      return memory.WriteBytes(c, mask.data(), size);
    }
    default:
      return AfterTimeCall(call, result);
  }
}

}  // namespace lockstep::engine::preload
