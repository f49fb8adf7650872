#include "server/worker/worker.h"

#include "absl/strings/numbers.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/connection.h"
#include "cli/interrupts.h"
#include "client/transport/dial.h"
#include "server/worker/task.h"

namespace lockstep::cli {
namespace {

constexpr uint64_t kMostSlots = 1000;
constexpr absl::Duration kTick = absl::Milliseconds(100);

absl::StatusOr<int> RunWorker(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const std::string address, ServerAddress(arguments, context));
  if (address.empty()) return absl::InvalidArgumentError("worker needs --server ADDRESS");
  server::Worker::Settings settings{.name = arguments.Value("name")};
  if (arguments.flags.contains("tasks") &&
      (!absl::SimpleAtoi(arguments.Value("tasks"), &settings.slots) || settings.slots == 0 ||
       settings.slots > kMostSlots))
    return absl::InvalidArgumentError("--tasks takes a whole number from 1 to 1000");
  const std::optional<absl::Duration> idle = arguments.flags.contains("idle")
                                                 ? ParseDuration(arguments.Value("idle"))
                                                 : absl::InfiniteDuration();
  if (!idle) return absl::InvalidArgumentError("--idle takes a duration, such as 90s or 10m");
  std::vector<std::string> toolchains = arguments.Values("toolchain");
  for (std::string& folder : toolchains) folder = AbsolutePath(folder, context.directory);

  // Declared before the worker, so that signals are still caught while its destructor cleans up.
  const Interrupts interrupts(Interrupts::Role::kDaemon);
  ASSIGN_OR_RETURN(Endpoint server, client::Dial(address, context));
  std::vector<std::string> secrets = arguments.Values("hide");
  if (address.starts_with("unix:")) secrets.push_back(address.substr(5));
  ASSIGN_OR_RETURN(const auto sandbox,
                   server::Sandbox::Create(context.environment, toolchains, secrets));
  const server::Worker worker(std::move(server), sandbox, settings, Log(&context.err));
  while (Interrupts::Await(kTick) == 0 && worker.IdleTime() <= *idle)
    RETURN_IF_ERROR(worker.status());
  return 0;
}

absl::StatusOr<int> RunOneTask(const Arguments& /*arguments*/, const Context& context) {
  // Keeps a closed pipe from ending the task before it has cleaned up.
  const Interrupts interrupts(Interrupts::Role::kDaemon);
  RETURN_IF_ERROR(server::RunTask(context.engine, context.environment));
  return 0;
}

}  // namespace

Command WorkerCommand() {
  return {
      .name = "worker",
      .summary = "Run a server's checks and compiles on this machine",
      .flags = {kServerFlag,
                {"tasks", "N", "Tasks at a time (default: half the cores, and at least 2)"},
                {"toolchain", "DIR", "Let tasks read this folder too", true},
                {"hide", "PATH", "Hide this path from tasks, even inside a folder they may read",
                 true},
                {"idle", "DURATION", "Exit after this long without a task"},
                {"name", "NAME", "The worker's name in reports (default: the host's name)"}},
      .examples =
          "  LOCKSTEP_TOKEN_FILE=worker.token lockstep worker --server build.example.org:7443\n",
      .run = RunWorker,
  };
}

Command TaskCommand() { return {.name = "task", .run = RunOneTask}; }

}  // namespace lockstep::cli
