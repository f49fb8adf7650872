// Logs the start, the forks and the end of each process, and sets the library up in it.

#include "compiler_core/run/preload/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/directory.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/execute.h"
#include "compiler_core/run/preload/file_events.h"
#include "compiler_core/run/preload/heap.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/identity.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/processor.h"
#include "compiler_core/run/preload/reuse.h"
#include "compiler_core/run/preload/scattered_heap.h"
#include "compiler_core/run/preload/speed.h"
#include "compiler_core/run/preload/starvation.h"
#include "compiler_core/run/preload/string_hashes.h"
#include "compiler_core/run/preload/thread_order.h"
#include "compiler_core/run/preload/turns.h"

namespace lockstep::engine::preload {
namespace {

ProcessKey key;
uint64_t forks;

// Hashes a command line without its digits, and without the arguments that name the tree or a
// temporary file. Those change with other dimensions, and the random numbers would then change too.
uint64_t HashCommand(char* const* arguments) {
  uint64_t hash = 0;
  for (char* const* argument = arguments; *argument != nullptr; ++argument) {
    const std::string_view text = argument == arguments ? BaseName(*argument) : *argument;
    if (text.find(Shared().tree) != std::string_view::npos ||
        text.find(Shared().temporary_folder) != std::string_view::npos ||
        text.find("tmp") != std::string_view::npos) {
      continue;
    }
    for (const char c : text) {
      if (c < '0' || c > '9') hash = Mix(hash, c);
    }
  }
  return hash;
}

void LogStart(int count, char** arguments, char** environment, const char* program) {
  PathBuffer executable;
  PathBuffer directory;
  const long file = Raw(SYS_openat, AT_FDCWD, program != nullptr ? program : "/proc/self/exe",
                        O_PATH | O_CLOEXEC);
  executable.ReadPathOf(static_cast<int>(file));
  Raw(SYS_close, file);
  directory.ReadPathOf(AT_FDCWD);
  Log(wire::Event::kStart,
      {static_cast<uint64_t>(Raw(SYS_getppid)), static_cast<uint64_t>(count),
       DescribeStream(STDIN_FILENO), DescribeStream(STDOUT_FILENO)},
      {executable.view(), directory.view()}, {arguments, environment});
  NoteInheritedFiles();
}

void LogExit(int64_t process, int wait_status) {
  Log(wire::Event::kExit, {static_cast<uint64_t>(process), static_cast<uint64_t>(wait_status)});
}

void OnExit(int code, void* /*unused*/) {
  // A process that fails on a full disk may not even be able to print why, and writes are not
  // hooked. So check for a full disk here.
  if (struct statfs disk{}; code != 0 && InRun() &&
                            Raw(SYS_statfs, RunFolder().data(), &disk) == 0 && disk.f_blocks != 0 &&
                            disk.f_bavail == 0 && (Raw(SYS_geteuid) != 0 || disk.f_bfree == 0)) {
    Shared().events_lost = 1;
  }
  EndRound();
  EndProgram(/*ends=*/true);
  LogExit(RealProcessId(), (code & 0xff) << 8);
  RingSupervisor();
}

void BeforeFork() {
  LockHeap();
  ++forks;
}

void InForkedChild() {
  UnlockHeap();
  UnlockListings();
  StopScattering();
  ForgetThreads();
  key.hash = Mix(key.hash, std::exchange(forks, 0));
  Log(wire::Event::kFork, {static_cast<uint64_t>(Raw(SYS_getppid))});
  if (!BeginProcess(/*forked=*/true)) AwaitTurn();
}

// The library's entry point. glibc passes main's arguments to constructors.
[[gnu::constructor]] void Start(int count, char** arguments, char** environment) {
  const ErrnoKeeper keeper;
  ResolveClock();
  if (!InRun()) return;
  const char* stands_in_for = FindVariable(environment, wire::kTapVariable);
  const char* tapped = FindVariable(environment, wire::kTappedVariable);
  // `system` and the like bypass the exec hooks, so a child can inherit this variable. Ignore it
  // unless it names this process.
  const char* own_id = tapped != nullptr ? strchr(tapped, '.') : nullptr;
  if (own_id == nullptr || strtol(own_id + 1, nullptr, 10) != RealProcessId()) tapped = nullptr;
  if (stands_in_for != nullptr) {
    BecomeTap(stands_in_for);
  } else if (tapped == nullptr) {
    RestartThroughTapIfKnown(arguments, environment);
  }

  const bool is_free = BeginProcess(/*forked=*/false);
  if (tapped != nullptr) {
    Log(wire::Event::kAlias, {strtoull(tapped, nullptr, 10)});
  } else {
    if (!is_free) AwaitTurn();
    LogStart(count, arguments, environment, stands_in_for);
    NoteProgram();
  }
  if (stands_in_for == nullptr) {
    ChooseKey(arguments);
    ClaimProcessId();
  }
  if (!ServesMalloc()) Log(wire::Event::kOwnAllocator, {});
  ShiftMappings();
  if (stands_in_for == nullptr) TrapInstructions();
  OrderStringHashes(FindVariable(environment, "PYTHONHASHSEED"));
  pthread_atfork(BeforeFork, UnlockHeap, InForkedChild);
  on_exit(OnExit, nullptr);
  on_exit([](int /*code*/, void* /*unused*/) { ListMakeTargets(); }, nullptr);
}

}  // namespace

const ProcessKey& ThisProcess() { return key; }

uint32_t NumberOfThisProgram() {
  PathBuffer self;
  self.ReadLink("/proc/self/exe");
  return NumberOfProgram(BaseName(self.view()));
}

void ChooseKey(char* const* arguments) {
  key.hash = HashCommand(arguments);
  key.occurrence = Shared().occurrences[key.hash % Control::kCounters]++;
  key.hash = Mix(key.hash, key.occurrence);
}

HOOK(void, _exit, int code) {
  OnExit(code, nullptr);
  for (;;) Raw(SYS_exit_group, code);
}
HOOK_ALIAS(_Exit, _exit);

// A process that dies of a signal cannot log its own exit, so its parent does.
HOOK(pid_t, wait4, pid_t process, int* result, int options, rusage* usage) {
  if ((options & WNOHANG) == 0) RingSupervisor();
  int status = 0;
  const pid_t child = NEXT(wait4)(process, &status, options, usage);
  if (child == 0 && process > 0) CountWorkOfChild();
  if (child <= 0) return child;
  if (WIFSIGNALED(status)) LogExit(child, status);
  if (WIFSIGNALED(status) || WIFEXITED(status)) NoteReaped(child, (options & WNOHANG) == 0);
  if (result != nullptr) *result = status;
  return child;
}

HOOK(pid_t, wait3, int* result, int options, rusage* usage) {
  return hook_wait4(-1, result, options, usage);
}

HOOK(pid_t, waitpid, pid_t process, int* result, int options) {
  return hook_wait4(process, result, options, nullptr);
}

HOOK(pid_t, wait, int* result) { return hook_wait4(-1, result, 0, nullptr); }

}  // namespace lockstep::engine::preload
