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
#include "compiler_core/run/preload/followed_start.h"
#include "compiler_core/run/preload/followed_state.h"
#include "compiler_core/run/preload/followed_threads.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/process.h"
#include "compiler_core/run/preload/processor.h"
#include "compiler_core/run/preload/speed.h"
#include "compiler_core/run/preload/starvation.h"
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
  uint32_t wall_readings;
  uint32_t monotonic_readings;
  // It is a new Go program, and has not started a thread yet.
  bool is_starting;
  // When the process began, if SlowGoPrograms looks after its clock. Otherwise zero.
  int64_t slowed_since;
  ProgramStart start;
};

// A thread that reads the wall clock this often measures something, and does not want the date.
constexpr uint32_t kMostWallReadings = 200;
// A reading that the follower answers takes some 20 microseconds.
constexpr uint32_t kMostMonotonicReadings = 2000;

constexpr int kCodeStartField = 26;
constexpr int kHeapStartField = 47;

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

// The field of /proc/ID/stat that has this number in proc(5).
uint64_t StatusField(int id, int number) {
  char text[1024];
  const char* at = strrchr(ReadOwn(id, "stat", text).data(), ')');
  for (int field = 2; field < number && at != nullptr; ++field) at = strchr(at + 1, ' ');
  return at != nullptr ? strtoull(at, nullptr, 10) : 0;
}

Tracee Describe(int id, bool is_loader = false) {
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
  if (!(has_loader || is_loader) ||
      ReadOwn(id, "environ", text).find(Shared().library) == std::string_view::npos)
    return tracee;
  tracee.code_start = StatusField(id, kCodeStartField);
  tracee.code_end = StatusField(id, kCodeStartField + 1);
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

void OnExecution(Tracee& tracee) {
  const long file = OpenOfThread(tracee.id, "exe", O_RDONLY);
  const ProgramKind kind = KindOfProgram(file);
  tracee = Describe(tracee.id, kind == ProgramKind::kLoader);
  PathBuffer program;
  program.ReadPathOf(static_cast<int>(file));
  Raw(SYS_close, file);
  if (tracee.id == RealProcessId()) StartTurns(kind);
  const bool is_uncontrolled = kind == ProgramKind::kSanitized || kind == ProgramKind::kForeign;
  if (is_uncontrolled)
    Log(wire::Event::kUncontrolled, {wire::Event::kCaptured}, {program.view(), ""});
  tracee.is_leaving = is_uncontrolled || (LoadsThisLibrary(kind) && tracee.code_start != 0);
  if (tracee.is_leaving) return tracee.start.BeginLeaving(traps_cycles);
  tracee.start.Begin(tracee.id, kind, traps_cycles, StatusField(tracee.id, kHeapStartField));
  tracee.is_starting = kind == ProgramKind::kGo && traps_cycles;
  if (kind == ProgramKind::kGo && FollowsGo() && Shared().slowness > 1)
    tracee.slowed_since = RealTime(CLOCK_MONOTONIC);
}

// Go reads its clock by itself, so the follower moves that clock on as the program computes. It has
// the occasion often enough, since Go's monitor thread makes a system call at least every 10 ms.
void SlowGoPrograms() {
  static int64_t last_time;
  if (!FollowsGo() || Shared().slowness <= 1) return;
  const int64_t now = RealTime(CLOCK_MONOTONIC);
  if (now - last_time < kMillisecond) return;
  last_time = now;
  for (const Tracee& each : tracees) {
    if (each.id == 0 || each.slowed_since == 0) continue;
    if (const int64_t lead = LeadOfProcess(each.id, each.slowed_since); lead > 0)
      Vdso{each.id, each.vdso}.SetMonotonicLead(lead);
  }
}

// Returns whether the tracee's fault was that of an instruction which is trapped on purpose.
bool AnswerInstruction([[maybe_unused]] Tracee& tracee) {
#ifdef __x86_64__
  Registers registers(tracee.id);
  user_regs_struct& all = registers.all;
  const auto code = Memory{tracee.id}.Read<std::array<uint8_t, 3>>(all.rip);
  const std::optional<Answer> answer = AnswerTo(code.data(), all.rax, all.rcx, [&] {
    if (Shared().counts_time != 0) return static_cast<uint64_t>(CountedTime());
    return (Mix(Shared().random, ThisProcess().hash) >> 16) + 1000 * ++tracee.cycle_readings;
  });
  if (!answer) return false;
  answer->Apply(all.rax, all.rbx, all.rcx, all.rdx, all.rip);
  registers.Store();
  return true;
#else
  return false;
#endif
}

void AfterClockReading(Tracee& tracee) {
  const Vdso vdso{tracee.id, tracee.vdso};
  if (tracee.call.arguments[0] == CLOCK_REALTIME && ++tracee.wall_readings == kMostWallReadings)
    vdso.ReleaseWallClock();
  if (tracee.call.arguments[0] != CLOCK_MONOTONIC) return;
  // Go before 1.22 stretches its random bytes with the monotonic clock.
  if (tracee.is_starting) {
    Memory{tracee.id}.Write(tracee.call.arguments[1], timespec{.tv_sec = 1});
    return;
  }
  // Go's runtime reads the clock too often to be answered each time.
  if (!FollowsGo() && (Shared().counts_time != 0 || Shared().slowness > 1)) {
    if (Shared().counts_time == 0 && ++tracee.monotonic_readings == kMostMonotonicReadings) {
      vdso.SetMonotonicLead(MonotonicLead());
      vdso.ReleaseMonotonicClock();
    }
    return;
  }
  // With the trap, later readings are coarse, and must not lie before this one.
  const int64_t now = RealTime(traps_cycles ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
  Memory{tracee.id}.Write(tracee.call.arguments[1], ToTimespec(now));
  vdso.ReleaseMonotonicClock();
}

// Returns whether the tracee is still to be followed.
bool OnCall(Tracee& tracee) {
  CallInfo info{};
  Raw(SYS_ptrace, kGetCallInfo, tracee.id, sizeof info, &info);
  if (tracee.start.RunErrand(tracee.id, info.stop == CallInfo::kEntry)) return true;
  if (tracee.is_leaving) return false;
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
    if (!OnCall(tracee)) {
      request = PTRACE_DETACH;
    } else if (HoldThread(tracee.id, tracee.call.thread != 0 ? tracee.call.number : -1)) {
      return;
    }
  } else if (event == PTRACE_EVENT_EXEC) {
    OnExecution(tracee);
  } else if (event == PTRACE_EVENT_CLONE) {
    tracee.is_starting = false;
    unsigned long created = 0;
    Raw(SYS_ptrace, PTRACE_GETEVENTMSG, tracee.id, 0, &created);
    if (HoldCreator(tracee.id, static_cast<int>(created))) return;
  } else if (event == PTRACE_EVENT_STOP) {
    // A new thread starts with SIGTRAP. Any other signal has stopped the program, which stays so.
    if (signal != SIGTRAP) request = PTRACE_LISTEN;
    if (signal == SIGTRAP && HoldThread(tracee.id, -1)) return;
  } else if (event == 0 && (signal != SIGSEGV || !AnswerInstruction(tracee))) {
    delivered = signal;
  }
  Raw(SYS_ptrace, request, tracee.id, 0, delivered);
  if (request == PTRACE_DETACH) tracee.id = 0;
}

[[noreturn]] void Follow(int program) {
  for (int status = 0;;) {
    SlowGoPrograms();
    const int id = AwaitStop(status, SlowGoPrograms);
    if (id == -EINTR) continue;
    if (id < 0) break;
    if (WIFSTOPPED(status)) {
      OnStop(Find(id), status);
      continue;
    }
    Find(id).id = 0;
    ForgetThread(id);
    if (id != program) continue;
    EndRound();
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
  // AwaitStop waits for SIGCHLD.
  const uint64_t all_signals = UINT64_MAX;
  Raw(SYS_rt_sigprocmask, SIG_BLOCK, &all_signals, nullptr, sizeof all_signals);
  ChooseKey(arguments);
  Follow(program);
}

long Fork() { return Raw(SYS_clone, 0, 0, 0, 0, 0); }

}  // namespace

bool StartFollower([[maybe_unused]] ProgramKind kind, char* const* arguments) {
  utsname system{};
  Raw(SYS_uname, &system);
  int ends[2] = {};
  if (strverscmp(system.release, "5.3") < 0 ||
      Raw(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return false;
#ifdef __x86_64__
  traps_cycles =
      (kind == ProgramKind::kGo && Shared().random != kSystemValue) || Shared().counts_time != 0;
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
  if (traps_cycles) Raw(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
  return true;
}

}  // namespace lockstep::engine::preload
