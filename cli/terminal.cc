#include "cli/terminal.h"

#include <sys/wait.h>
#include <unistd.h>

#include <sstream>

#include "base/status_macros.h"
#include "base/subprocess.h"
#include "cli/interrupts.h"

namespace lockstep::cli {
namespace {

constexpr Flag kColorFlag = {"color", "WHEN",
                             "always, never, or auto: on a terminal, unless NO_COLOR is set"};
constexpr Flag kNoPagerFlag = {"no-pager", "", "On a terminal too, print without $PAGER or less"};

absl::StatusOr<bool> WantsColor(const Arguments& arguments, const Context& context) {
  const std::string when = arguments.Value(kColorFlag.name);
  if (when == "always" || when == "never") return when == "always";
  if (!when.empty() && when != "auto")
    return absl::InvalidArgumentError("--color takes always, never or auto");
  return context.output_columns > 0 && context.Variable("NO_COLOR").empty();
}

std::string PagerOf(const Context& context) {
  for (const std::string& entry : context.environment) {
    if (entry.starts_with("PAGER=")) return entry.substr(entry.find('=') + 1);
  }
  return FindProgram("less", context.Variable("PATH")).empty() ? "" : "less";
}

// Shows `text` in the pager. Returns false if the pager could not be started.
bool Page(const std::string& pager, std::string_view text, const Context& context) {
  std::vector<std::string> environment = context.environment;
  // Git's defaults for less: show colours, and exit at once if the text fits on one screen.
  if (context.Variable("LESS").empty()) environment.emplace_back("LESS=FRX");
  const std::string command[] = {"/bin/sh", "-c", pager};
  // The pager handles Ctrl-C itself. It may also quit before reading everything, raising SIGPIPE.
  const Interrupts interrupts(Interrupts::Role::kForeground);
  Pipe pipe;
  const absl::StatusOr<pid_t> child =
      Spawn(command, environment, {pipe.reader.get()}, SpawnMode::kSameSession);
  if (!child.ok()) return false;
  pipe.reader = UniqueFd();
  WriteAll(pipe.writer.get(), text, pager).IgnoreError();
  pipe.writer = UniqueFd();
  const int status = Reap(*child);
  return !WIFEXITED(status) || WEXITSTATUS(status) != 127;
}

}  // namespace

void AddTerminalFlags(Command& command) {
  command.flags.push_back(kColorFlag);
  if (command.is_paged) command.flags.push_back(kNoPagerFlag);
}

absl::StatusOr<int> RunOnTerminal(const Command& command, const Arguments& arguments,
                                  Context context) {
  ASSIGN_OR_RETURN(context.color, WantsColor(arguments, context));
  const bool may_page = command.is_paged && context.output_columns > 0 &&
                        !arguments.flags.contains(kNoPagerFlag.name);
  const std::string pager = may_page ? PagerOf(context) : "";
  if (pager.empty()) return command.run(arguments, context);
  std::ostringstream text;
  absl::StatusOr<int> exit_code = command.run(
      arguments, {text, context.err, context.engine, context.directory, context.environment,
                  context.umask, context.terminal_columns, context.output_columns, context.color});
  if (!text.view().empty() && !Page(pager, text.view(), context)) context.out << text.view();
  return exit_code;
}

}  // namespace lockstep::cli
