// lockstep-supervisor RUN_FOLDER
// lockstep-supervisor --read-only PROGRAM ARGUMENTS...    (see landlock.h)
//
// Carries out the plan in the run's folder. It enters the private view and a PID namespace, copies
// the job's inputs into place, starts the scheduler and the call watch, and starts the command.
// When the command has ended, it waits briefly for background processes, kills the rest, and
// reports the status.
//
// This is a separate program because a process with threads, such as the engine, can neither enter
// a user namespace nor safely fork. The supervisor stops the run when its standard input is closed,
// so nothing outlives an engine that was killed.

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include "compiler_core/run/supervisor/call_watch.h"
#include "compiler_core/run/supervisor/landlock.h"
#include "compiler_core/run/supervisor/mounts.h"
#include "compiler_core/run/supervisor/scheduler.h"
#include "compiler_core/run/supervisor/stragglers.h"
#include "compiler_core/run/supervisor/system.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::supervisor {
namespace {

using std::chrono_literals::operator""ms;

// If a file's mtime and ctime are more than this many seconds apart, the mtime was set explicitly.
constexpr time_t kChosenTimeGap = 600;
constexpr int kMostRefusals = 1000;

// Forks into a new PID namespace, and returns in the child, which is process 1 there. The parent
// only waits for it.
void EnterProcessNamespace() {
  if (unshare(CLONE_NEWPID) != 0) Fail("make a PID namespace");
  const pid_t child = fork();
  if (child < 0) Fail("fork");
  if (child > 0) {
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    _exit(0);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
    Fail("mount /proc");
  }
}

// Makes the next fork get this id. If ns_last_pid cannot be written, uses up the ids before it.
void SetNextProcessId(uint64_t id) {
  if (WriteExisting("/proc/sys/kernel/ns_last_pid", std::to_string(id - 1))) return;
  for (pid_t last = 0; last >= 0 && static_cast<uint64_t>(last) < id - 1;) {
    if ((last = fork()) == 0) _exit(0);
    waitpid(last, nullptr, 0);
  }
}

// Recreates what earlier steps of the command had made, so that one unit can be rerun alone.
void PlaceInputs(const Plan& plan, Control& control) {
  std::error_code error;
  for (const std::string& folder : plan.folders) std::filesystem::create_directories(folder, error);
  for (size_t i = 0; i + 1 < plan.copies.size(); i += 2) {
    const std::string& to = plan.copies[i + 1];
    std::filesystem::create_directories(std::filesystem::path(to).parent_path(), error);
    struct stat replaced{};
    stat(to.c_str(), &replaced);
    std::filesystem::copy_file(plan.copies[i], to,
                               std::filesystem::copy_options::overwrite_existing, error);
    errno = error.value();
    if (error) Fail("write " + to);
    // Keep the input's time if an earlier step set it explicitly, or if the file has that time in
    // the tree. Otherwise the file looks newly written, as it did in the original run.
    struct stat info{};
    if (stat(plan.copies[i].c_str(), &info) != 0) continue;
    const bool is_from_tree =
        info.st_mtime == replaced.st_mtime && info.st_mtim.tv_nsec == replaced.st_mtim.tv_nsec;
    if (!is_from_tree && std::abs(info.st_mtime - info.st_ctime) <= kChosenTimeGap) continue;
    const timespec times[] = {info.st_atim, info.st_mtim};
    utimensat(AT_FDCWD, to.c_str(), times, 0);
    if (!is_from_tree) control.chosen_times.Add(info.st_mtime);
  }
}

Control& MapControl(const std::string& run_folder) {
  const int file = open((run_folder + "/" + wire::kControlFile).c_str(), O_RDWR | O_CLOEXEC);
  void* page = mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (page == MAP_FAILED) Fail("map the run's shared page");
  return *static_cast<Control*>(page);
}

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

int OpenInput(const Plan& plan, Control& control) {
  if (plan.withhold_input == 0) {
    const int file = open((plan.shown_folder + "/" + kStdinFile).c_str(), O_RDONLY | O_CLOEXEC);
    return file >= 0 ? file : open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
  int ends[2] = {};
  struct stat info{};
  if (pipe2(ends, O_CLOEXEC) != 0 || write(ends[1], "\n", 1) != 1 || fstat(ends[0], &info) != 0)
    Fail("make a pipe");
  close(ends[1]);
  control.withheld_input = info.st_ino;
  return ends[0];
}

pid_t StartCommand(const Plan& plan, const std::string& run_folder, int input) {
  const auto create = [&](const char* name) {
    return open((run_folder + "/" + name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  };
  const int streams[] = {input, create(kStdoutFile), create(kStderrFile)};
  if (std::ranges::min(streams) < 0) Fail("create the run's logs");
  if (chdir(plan.directory.c_str()) != 0) Fail("enter " + plan.directory);
  if (plan.pin_addresses != 0 && personality(personality(~0U) | ADDR_NO_RANDOMIZE) < 0) {
    Report(report::kNoPin);
  }
  const std::vector<char*> arguments = Pointers(plan.command);
  const std::vector<char*> environment = Pointers(plan.environment);
  if (plan.first_process_id != 0) SetNextProcessId(plan.first_process_id);

  const pid_t child = fork();
  if (child < 0) Fail("fork");
  if (child > 0) return child;
  // A session of its own, so that `kill 0` in a script does not reach the supervisor.
  setsid();
  umask(plan.umask);
  signal(SIGPIPE, SIG_DFL);
  for (int fd = 0; fd < 3; ++fd) dup2(streams[fd], fd);
  execve(arguments[0], arguments.data(), environment.data());
  _exit(127);
}

// The supervisor is a subreaper, so orphans become its children, and having no children means
// having no descendants. A process that has changed to another user cannot be killed, and is left
// running.
void KillDescendants() {
  int refusals = 0;
  for (ProcessTable table; refusals < kMostRefusals && waitpid(-1, nullptr, WNOHANG) >= 0;) {
    bool refused = false;
    for (const auto& [process, state] : table.Scan())
      refused = (kill(process, SIGKILL) != 0 && errno == EPERM) || refused;
    refusals += refused ? 1 : 0;
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    std::this_thread::sleep_for(1ms);
  }
}

// Gives the processes of a stopped run a second to release what they hold outside it. srun, for
// one, would otherwise keep its nodes.
void AskDescendantsToEnd() {
  ProcessTable table;
  for (const auto& [process, state] : table.Scan()) kill(process, SIGTERM);
  for (int waited = 0; waited < 100 && !table.Scan().empty(); ++waited)
    std::this_thread::sleep_for(10ms);
}

void Supervise(const Plan& plan, Control& control) {
  // Threads use up process ids too, so start them before the command's id is chosen.
  std::thread([&control] { Scheduler(control).Run(); }).detach();
  static std::atomic<bool> started;
  static std::atomic<bool> stopping;
  std::thread([] {
    char byte = 0;
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
    }
    started.wait(false);
    stopping = true;
    AskDescendantsToEnd();
    KillDescendants();
    _exit(0);
  }).detach();

  WatchCalls(plan);
  ApplyLandlock(plan);
  const int input = OpenInput(plan, control);
  const pid_t command = StartCommand(plan, plan.shown_folder, input);
  started = true;
  started.notify_one();
  int status = 0;
  for (pid_t ended = 0; ended != command || stopping;) {
    ended = wait(&status);
    if (ended < 0 && errno != EINTR) _exit(0);  // The run was stopped.
  }
  AwaitStragglers(control);
  KillDescendants();
  if (char byte = 0; plan.withhold_input != 0 && read(input, &byte, 1) == 0)
    Report(report::kReadInput);

  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  Report(report::kCpu, std::to_string((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 +
                                      usage.ru_utime.tv_usec + usage.ru_stime.tv_usec));
  Report(report::kMemory, std::to_string(usage.ru_maxrss));
  Report(report::kStatus, std::to_string(status));
}

// Starts the debugger in the run's view. The debugger starts the command through Launch.
[[noreturn]] void Debug(const Plan& plan, Control& control) {
  if (chdir(plan.directory.c_str()) != 0) Fail("enter " + plan.directory);
  const pid_t debugger = fork();
  if (debugger == 0) {
    signal(SIGPIPE, SIG_DFL);
    execv(plan.debugger[0].c_str(), Pointers(plan.debugger).data());
  }
  if (debugger <= 0) Fail("start " + plan.debugger[0]);
  for (const int key : {SIGINT, SIGQUIT}) signal(key, SIG_IGN);
  std::thread([&control] { Scheduler(control).Run(); }).detach();
  const int status = [&] {
    int ending = 0;
    while (wait(&ending) != debugger && errno != ECHILD) {
    }
    return ending;
  }();
  KillDescendants();
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

// Becomes the command, for a debugger. The user may restart the command many times, so this resets
// the counters in the control block, and each start behaves like the first.
[[noreturn]] void Launch(const std::string& run_folder) {
  const std::optional<Plan> plan = Plan::Parse(ReadWhole(run_folder + "/" + Plan::kFile));
  if (!plan) Fail("read the run's plan");
  Control& control = MapControl(run_folder);
  for (std::atomic<uint32_t>& count : control.occurrences) count = 0;
  control.process_count = 0;
  control.slept = 0;
  // A debugger may have turned address randomisation off itself, so set it either way.
  const int usual = personality(~0U) & ~ADDR_NO_RANDOMIZE;
  personality(plan->pin_addresses != 0 ? usual | ADDR_NO_RANDOMIZE : usual);
  umask(plan->umask);
  ApplyLandlock(*plan);
  execve(plan->command[0].c_str(), Pointers(plan->command).data(),
         Pointers(plan->environment).data());
  Fail("start the command");
}

[[noreturn]] void Main(const std::string& run_folder) {
  signal(SIGPIPE, SIG_IGN);
  for (const int fd : NumberedEntries("/proc/self/fd")) {
    if (fd > STDERR_FILENO) close(fd);
  }
  const std::optional<Plan> plan = Plan::Parse(ReadWhole(run_folder + "/" + Plan::kFile));
  if (!plan) Fail("read the run's plan");

  std::vector<DeviceAlias> devices;
  if (plan->private_mounts != 0) devices = EnterPrivateView(*plan, run_folder);
  if (plan->first_process_id != 0) EnterProcessNamespace();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (plan->command.empty()) {
    ApplyLandlock(*plan);
    Report(report::kStatus, "0");
    _exit(0);
  }
  Control& control = MapControl(plan->shown_folder);
  std::copy_n(devices.begin(), std::min<size_t>(devices.size(), Control::kDevices),
              control.devices);
  // A symbolic link could lead an input's path to a real file, so copy the inputs under Landlock. A
  // thread of its own does that, since Landlock restricts only the thread that applies it.
  std::thread([&] {
    ApplyLandlock(*plan);
    PlaceInputs(*plan, control);
  }).join();
  if (!plan->debugger.empty()) Debug(*plan, control);
  Supervise(*plan, control);
  _exit(0);
}

}  // namespace
}  // namespace lockstep::engine::supervisor

int main(int count, char** arguments) {
  if (count > 2 && std::string_view(arguments[1]) == "--read-only")
    lockstep::engine::supervisor::ExecuteReadOnly(arguments + 2);
  if (count == 3 && std::string_view(arguments[1]) == lockstep::engine::Plan::kLaunchOption)
    lockstep::engine::supervisor::Launch(arguments[2]);
  lockstep::engine::supervisor::Main(count == 2 ? arguments[1] : "");
}
