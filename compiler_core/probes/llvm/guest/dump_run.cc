#include "compiler_core/probes/llvm/guest/dump_run.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "compiler_core/probes/llvm/guest/dump_reader.h"
#include "compiler_core/probes/llvm/guest/raw_file.h"
#include "compiler_core/trace/stage_writer.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::llvm_probe {
namespace {

// Set for the child of a driver that would have compiled in its own process.
constexpr char kInProcessVariable[] = "LOCKSTEP_LLVM_IN_PROCESS";
constexpr int kPipeSize = 1 << 20;

// Shared by all processes of a run. If its file cannot be had, it counts as spent.
class Budget {
 public:
  explicit Budget(const std::string& run_folder) {
    const int file = OpenRaw(run_folder + "/" + kDumpBudgetFile, O_RDWR | O_CREAT);
    if (file < 0) return;
    if (posix_fallocate(file, 0, sizeof *spent_) == 0) {
      void* mapping = mmap(nullptr, sizeof *spent_, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
      if (mapping != MAP_FAILED) spent_ = static_cast<uint64_t*>(mapping);
    }
    close(file);
  }

  // Returns whether any is left.
  bool Spend(uint64_t bytes) {
    return spent_ != nullptr && (std::atomic_ref(*spent_) += bytes) < kDumpBudget;
  }

 private:
  uint64_t* spent_ = nullptr;
};

// Starts the compiler, with `error` as its standard error. Negative if there can be no child.
pid_t Start(const TapCall& call, const std::vector<std::string>& arguments, int error) {
  // While SIGCHLD is ignored, there is no status to wait for.
  static const auto inherited = signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child != 0) return child;
  signal(SIGCHLD, inherited);
  // Whoever ends this process means to end the compiler.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(error, STDERR_FILENO);
  call.Execute(arguments);
}

int Wait(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

[[noreturn]] void EndAs(int status) {
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  // A driver turns a crash in its own process into an exit code.
  if (getenv(kInProcessVariable) == nullptr) {
    const rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    raise(number);
  }
  _exit(128 + number);
}

[[noreturn]] void RunAsItIs(const TapCall& call) {
  if (getenv(kInProcessVariable) != nullptr) {
    if (const pid_t child = Start(call, call.arguments, STDERR_FILENO); child > 0) {
      EndAs(Wait(child));
    }
  }
  call.Execute(call.arguments);
}

// A crash report lists the program's arguments; `options` are not the user's.
void PassOn(std::string messages, const std::vector<std::string>& options) {
  std::string added;
  for (const std::string& option : options) added += " " + option;
  if (const size_t at = messages.find(added); at != std::string::npos) {
    messages.erase(at, added.size());
  }
  for (std::string_view rest = messages; !rest.empty();) {
    const ssize_t count = write(STDERR_FILENO, rest.data(), rest.size());
    if (count < 0 && errno != EINTR && errno != EAGAIN) return;
    if (count > 0) rest.remove_prefix(count);
  }
}

// Empty at the end.
std::string_view ReadSome(int pipe, std::vector<char>& buffer) {
  ssize_t count = 0;
  while ((count = read(pipe, buffer.data(), buffer.size())) < 0 && errno == EINTR) {
  }
  // LLVM writes a few bytes at a time, and waking for each would cost more than the dump.
  if (count > 0 && count < 4096) usleep(500);
  return {buffer.data(), count > 0 ? static_cast<size_t>(count) : 0};
}

// Returns the compiler's wait status, or nothing if it was stopped before it had any effect.
// `budget` may be null.
std::optional<int> Trace(const TapCall& call, const CommandLine& command, Budget* budget,
                         StageWriter& writer) {
  int ends[2];
  if (fcntl(STDERR_FILENO, F_GETFD) < 0 || pipe2(ends, O_CLOEXEC) != 0) return std::nullopt;
  fcntl(ends[0], F_SETPIPE_SZ, kPipeSize);
  const std::vector<std::string> options = command.DumpOptions();
  const pid_t child = Start(call, command.With(options), ends[1]);
  close(ends[1]);

  DumpReader reader(writer);
  std::vector<char> buffer(kPipeSize);
  bool stopped = child < 0;
  for (std::string_view bytes; !(bytes = ReadSome(ends[0], buffer)).empty();) {
    if (stopped) continue;
    reader.Read(bytes);
    if (budget == nullptr) {
      PassOn(reader.TakeMessages(), options);
    } else if (!budget->Spend(bytes.size())) {
      // On this signal LLVM removes its unfinished outputs.
      kill(child, SIGTERM);
      stopped = true;
    }
  }
  close(ends[0]);
  const int status = child > 0 ? Wait(child) : 0;
  if (stopped) return std::nullopt;
  reader.Finish();
  if (status == 0) writer.Running("");
  PassOn(reader.TakeMessages(), options);
  return status;
}

// Options given to the driver would reach the output, in a recorded command line or in the id of a
// HIP unit. So it is made to start a child for each compilation, and the tap adds them there.
// Asking for statistics on each job has that effect, and needs no argument.
[[noreturn]] void RunDriver(const TapCall& call, const CommandLine& command, bool full) {
  unsetenv(kInProcessVariable);
  if (command.ReportsProcesses() || getenv("CC_PRINT_PROC_STAT") != nullptr) {
    call.Execute(call.arguments);
  }
  const bool in_process = command.CompilesInProcess();
  if (in_process && command.IsVerbose() && !full) {
    // What -v prints would change.
    StageWriter().Discard();
    call.Execute(call.arguments);
  }
  if (in_process) setenv(kInProcessVariable, "1", 1);
  setenv("CC_PRINT_PROC_STAT", "1", 1);
  setenv("CC_PRINT_PROC_STAT_FILE", "/dev/null", 1);
  call.Execute(call.arguments);
}

}  // namespace

void RunWithDumps(const TapCall& call, const Compiler& compiler, const CommandLine& command) {
  const bool full = ReadRaw(call.run_folder + "/" + wire::kFullTraceFile).has_value();
  if (command.IsDriver()) RunDriver(call, command, full);

  StageWriter writer;
  Budget budget(call.run_folder);
  if (writer.active() && command.AllowsDumps() &&
      (full || (command.IsRepeatable() && budget.Spend(0))) && CanDump(compiler)) {
    if (const auto status = Trace(call, command, full ? nullptr : &budget, writer)) EndAs(*status);
  }
  writer.Discard();
  RunAsItIs(call);
}

}  // namespace lockstep::llvm_probe
