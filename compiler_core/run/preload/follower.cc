#include "compiler_core/run/preload/follower.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/user.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/followed_calls.h"
#include "compiler_core/run/preload/followed_clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/machine.h"
#include "compiler_core/run/preload/process.h"
#include "compiler_core/run/preload/random.h"
#include "compiler_core/run/preload/turns.h"

namespace lockstep::engine::preload {
namespace {

// From <linux/ptrace.h> of Linux 5.3, which older distributions lack.
constexpr int kGetCallInfo = 0x420e;
struct CallInfo {
  enum Stop : uint8_t { kNone, kEntry, kExit };
  Stop stop;
  uint32_t architecture;
  uint64_t instruction;
  uint64_t stack;
  // At the exit, `number` is the call's result.
  int64_t number;
  std::array<uint64_t, 6> arguments;
};

struct Tracee {
  // Its thread id. Zero if the entry is free.
  int id;
  // Calls from other addresses come from libc, whose hooks have seen them already.
  uint64_t code_start;
  uint64_t code_end;
  uint64_t vdso;
  // It needs no follower, and is let go at its next call.
  bool is_leaving;
  // The call that it is in, if `call.thread` is not zero.
  FollowedCall call;
  uint64_t cycle_readings;
  uint32_t clock_readings;
  // It is a new Go program, and has not started a thread yet.
  bool is_starting;
#ifdef __x86_64__
  user_regs_struct interrupted;
#endif
};

constexpr uint64_t kLargestVdso = 16 << 10;
// A thread that reads the wall clock this often measures something, and does not want the date.
constexpr uint32_t kMostClockReadings = 200;

std::span<Tracee> tracees;
bool traps_cycles;

// Returns up to `buffer.size() - 1` bytes of a file in /proc, with a NUL after them.
std::string_view ReadOwn(int id, std::string_view name, std::span<char> buffer) {
  const long file = OpenOfThread(id, name, O_RDONLY);
  size_t size = 0;
  for (long count = 0; (count = Raw(SYS_read, file, &buffer[size], buffer.size() - 1 - size)) > 0;)
    size += count;
  Raw(SYS_close, file);
  buffer[size] = '\0';
  return {buffer.data(), size};
}

Tracee Describe(int id) {
  constexpr int kFieldsBeforeCode = 24;
  constexpr size_t kLargestEnvironment = 2 << 20;
  static const std::span text(static_cast<char*>(SystemMalloc(kLargestEnvironment)),
                              kLargestEnvironment);
  Tracee tracee{.id = id, .code_end = UINT64_MAX};
  const std::string_view vector = ReadOwn(id, "auxv", text);
  bool has_loader = false;
  for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size(); at += sizeof(Elf64_auxv_t)) {
    Elf64_auxv_t entry{};
    memcpy(&entry, &vector[at], sizeof entry);
    has_loader |= entry.a_type == AT_BASE && entry.a_un.a_val != 0;
    if (entry.a_type == AT_SYSINFO_EHDR) tracee.vdso = entry.a_un.a_val;
  }
  if (!has_loader || ReadOwn(id, "environ", text).find(Shared().library) == std::string_view::npos)
    return tracee;
  ReadOwn(id, "stat", text);
  char* at = strrchr(text.data(), ')');
  for (int i = 0; i < kFieldsBeforeCode && at != nullptr; ++i) at = strchr(at + 1, ' ');
  if (at == nullptr) return tracee;
  tracee.code_start = strtoull(at, &at, 10);
  tracee.code_end = strtoull(at, &at, 10);
  return tracee;
}

Tracee& Find(int id) {
  auto found = std::ranges::find(tracees, id, &Tracee::id);
  if (found != tracees.end()) return *found;
  found = std::ranges::find(tracees, 0, &Tracee::id);
  if (found != tracees.end()) return *found = Describe(id);
  void* grown = SystemRealloc(tracees.data(), tracees.size_bytes() + sizeof(Tracee));
  if (grown == nullptr) Raw(SYS_exit_group, 1);
  tracees = {static_cast<Tracee*>(grown), tracees.size() + 1};
  return tracees.back() = Describe(id);
}

// A new program's stack holds its arguments, its environment and then what the kernel tells it.
void EditStartOfStack(int id, uint64_t address) {
  const Memory memory{id};
  address += (memory.Read<uint64_t>(address) + 2) * sizeof(uint64_t);
  for (; memory.Read<uint64_t>(address) != 0; address += sizeof(uint64_t)) {
  }
  for (address += sizeof(uint64_t);; address += sizeof(Elf64_auxv_t)) {
    const auto entry = memory.Read<Elf64_auxv_t>(address);
    if (entry.a_type == AT_NULL) return;
    if (entry.a_type == AT_SYSINFO_EHDR && !Vdso{id, entry.a_un.a_val}.Edit(traps_cycles))
      memory.Write(address, Elf64_auxv_t{.a_type = AT_IGNORE});
    if (entry.a_type != AT_RANDOM) continue;
    std::array<char, 16> bytes{};
    FillRandom(bytes.data(), bytes.size());
    memory.Write(entry.a_un.a_val, bytes);
  }
}

void OnExecution(Tracee& tracee) {
  tracee = Describe(tracee.id);
  const long file = OpenOfThread(tracee.id, "exe", O_RDONLY);
  const ProgramKind kind = KindOfProgram(file);
  PathBuffer program;
  program.ReadPathOf(static_cast<int>(file));
  Raw(SYS_close, file);
  if (kind == ProgramKind::kSanitized || kind == ProgramKind::kForeign) {
    tracee.is_leaving = true;
    return Log(wire::Event::kUncontrolled, {wire::Event::kCaptured}, {program.view(), ""});
  }
  tracee.is_leaving = kind == ProgramKind::kControlled && tracee.code_start != 0;
  CallInfo info{};
  Raw(SYS_ptrace, kGetCallInfo, tracee.id, sizeof info, &info);
  if (!tracee.is_leaving) EditStartOfStack(tracee.id, info.stack);
  tracee.is_starting = kind == ProgramKind::kGo && traps_cycles;
}

#ifdef __x86_64__

bool AnswerCycleCounter(Tracee& tracee) {
  user_regs_struct registers{};
  if (!traps_cycles || Raw(SYS_ptrace, PTRACE_GETREGS, tracee.id, 0, &registers) != 0) return false;
  const auto code = Memory{tracee.id}.Read<std::array<uint8_t, 3>>(registers.rip);
  const bool has_core = code == std::array<uint8_t, 3>{0x0f, 0x01, 0xf9};
  if (!has_core && (code[0] != 0x0f || code[1] != 0x31)) return false;
  const uint64_t cycles =
      (Mix(Shared().random, ThisProcess().hash) >> 16) + 1000 * ++tracee.cycle_readings;
  registers.rax = static_cast<uint32_t>(cycles);
  registers.rdx = cycles >> 32;
  if (has_core) registers.rcx = 0;
  registers.rip += has_core ? 3 : 2;
  return Raw(SYS_ptrace, PTRACE_SETREGS, tracee.id, 0, &registers) == 0;
}

// Only a process itself can lift the trap. So its next call is replaced with one that does, and is
// then made again. Returns whether that is done.
bool LiftCycleTrap(Tracee& tracee, CallInfo::Stop stop) {
  user_regs_struct& saved = tracee.interrupted;
  if (stop == CallInfo::kEntry) {
    Raw(SYS_ptrace, PTRACE_GETREGS, tracee.id, 0, &saved);
    user_regs_struct call = saved;
    call.orig_rax = SYS_prctl;
    call.rdi = PR_SET_TSC;
    call.rsi = PR_TSC_ENABLE;
    Raw(SYS_ptrace, PTRACE_SETREGS, tracee.id, 0, &call);
    return false;
  }
  if (saved.rip == 0) return false;
  saved.rip -= 2;
  saved.rax = saved.orig_rax;
  Raw(SYS_ptrace, PTRACE_SETREGS, tracee.id, 0, &saved);
  return true;
}

#else

bool AnswerCycleCounter(Tracee& /*tracee*/) { return false; }
bool LiftCycleTrap(Tracee& /*tracee*/, CallInfo::Stop /*stop*/) { return true; }

#endif

void AfterClockReading(Tracee& tracee) {
  const Vdso vdso{tracee.id, tracee.vdso};
  if (tracee.call.arguments[0] == CLOCK_REALTIME && ++tracee.clock_readings == kMostClockReadings)
    vdso.ReleaseWallClock();
  if (tracee.call.arguments[0] != CLOCK_MONOTONIC) return;
  // Go before 1.22 stretches its random bytes with the monotonic clock.
  if (tracee.is_starting) {
    Memory{tracee.id}.Write(tracee.call.arguments[1], timespec{.tv_sec = 1});
    return;
  }
  // Later readings may be coarse, and must not lie before this one.
  if (traps_cycles)
    Memory{tracee.id}.Write(tracee.call.arguments[1], ToTimespec(RealTime(CLOCK_MONOTONIC_COARSE)));
  vdso.ReleaseMonotonicClock();
}

// Returns whether the tracee is still to be followed.
bool OnCall(Tracee& tracee) {
  CallInfo info{};
  Raw(SYS_ptrace, kGetCallInfo, tracee.id, sizeof info, &info);
  if (tracee.is_leaving) return traps_cycles && !LiftCycleTrap(tracee, info.stop);
  if (info.stop == CallInfo::kExit && tracee.call.thread != 0) {
    AfterCall(tracee.call, info.number);
    if (tracee.call.number == SYS_clock_gettime) AfterClockReading(tracee);
  }
  tracee.call.thread = 0;
  // Calls from the vDSO count too: libc's hooks never ask it for the date.
  const bool is_own = info.instruction >= tracee.code_start && info.instruction <= tracee.code_end;
  if (info.stop == CallInfo::kEntry && (is_own || info.instruction - tracee.vdso < kLargestVdso)) {
    tracee.call = {tracee.id, info.number, info.arguments};
    BeforeCall(tracee.call);
  }
  return true;
}

void OnStop(Tracee& tracee, int status) {
  const int signal = WSTOPSIG(status);
  const int event = status >> 16;
  int request = PTRACE_SYSCALL;
  int delivered = 0;
  if (signal == (SIGTRAP | 0x80)) {
    if (!OnCall(tracee)) request = PTRACE_DETACH;
  } else if (event == PTRACE_EVENT_EXEC) {
    OnExecution(tracee);
  } else if (event == PTRACE_EVENT_CLONE) {
    tracee.is_starting = false;
  } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
    request = PTRACE_LISTEN;  // The program was stopped by a signal, and is to stay so.
  } else if (event == 0 && (signal != SIGSEGV || !AnswerCycleCounter(tracee))) {
    delivered = signal;
  }
  Raw(SYS_ptrace, request, tracee.id, 0, delivered);
  if (request == PTRACE_DETACH) tracee.id = 0;
}

[[noreturn]] void Follow(int program) {
  for (int status = 0;;) {
    const auto id = static_cast<int>(Raw(SYS_wait4, -1, &status, __WALL, nullptr));
    if (id == -EINTR) continue;
    if (id < 0) break;
    if (WIFSTOPPED(status)) {
      OnStop(Find(id), status);
      continue;
    }
    Find(id).id = 0;
    if (id != program) continue;
    EndProgram(/*ends=*/false);
    Log(wire::Event::kExit, {static_cast<uint64_t>(id), static_cast<uint64_t>(status)});
    RingSupervisor();
  }
  for (;;) Raw(SYS_exit_group, 0);
}

// Runs in the follower. `channel` leads to the process that is to be followed.
[[noreturn]] void Attach(int program, int channel, char* const* arguments) {
  constexpr int kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                           PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
  Raw(SYS_setsid);
  int answer = RealProcessId();
  Raw(SYS_write, channel, &answer, sizeof answer);
  Raw(SYS_read, channel, &answer, sizeof answer);
  answer = static_cast<int>(Raw(SYS_ptrace, PTRACE_SEIZE, program, 0, kOptions) == 0);
  Raw(SYS_write, channel, &answer, sizeof answer);
  // A pipe that the follower kept open would never end. Older kernels lack the first call.
  constexpr int kCloseRange = 436;
  if (Raw(kCloseRange, 0, UINT_MAX, 0) != 0) {
    for (int fd = 0; fd < 1 << 16; ++fd) Raw(SYS_close, fd);
  }
  // FollowedCall takes the descriptor 0 for none.
  Raw(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY);
  ActAs(program);
  KeepRealUser();
  ChooseKey(arguments);
  Follow(program);
}

long Fork() { return Raw(SYS_clone, 0, 0, 0, 0, 0); }

}  // namespace

bool StartFollower(ProgramKind kind, char* const* arguments) {
  utsname system{};
  Raw(SYS_uname, &system);
  int ends[2] = {};
  if (strverscmp(system.release, "5.3") < 0 ||
      Raw(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return false;
#ifdef __x86_64__
  traps_cycles = kind == ProgramKind::kGo && Shared().random != kSystemValue;
#endif
  const int program = RealProcessId();
  // The follower is a grandchild, so that the program will not find it among its children.
  const long child = Fork();
  if (child == 0) {
    Raw(SYS_close, ends[0]);
    if (Fork() == 0) Attach(program, ends[1], arguments);
    Raw(SYS_exit_group, 0);
  }
  Raw(SYS_close, ends[1]);
  if (child > 0) Raw(SYS_wait4, child, nullptr, __WALL, nullptr);
  int answer = 0;
  if (Raw(SYS_read, ends[0], &answer, sizeof answer) == sizeof answer) {
    Raw(SYS_prctl, PR_SET_PTRACER, answer);
    Raw(SYS_write, ends[0], &answer, sizeof answer);
    if (Raw(SYS_read, ends[0], &answer, sizeof answer) != sizeof answer) answer = 0;
  }
  Raw(SYS_close, ends[0]);
  if (answer != 1) return false;
  Log(wire::Event::kFollowed, {});
  if (kind == ProgramKind::kGo && traps_cycles) Raw(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
  return true;
}

}  // namespace lockstep::engine::preload
