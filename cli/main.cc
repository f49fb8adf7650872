#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/log/globals.h"
#include "cli/cli.h"
#include "compiler_core/engine.h"
#include "server/engine.h"

namespace {

// Undoes two things that a parent process may have left: an ignored SIGCHLD, which breaks waiting
// for children, and closed standard streams, whose numbers the next opened files would take.
void ResetInheritance() {
  std::signal(SIGCHLD, SIG_DFL);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

int TerminalColumns(int stream, const lockstep::cli::Context& context) {
  winsize size{};
  if (ioctl(stream, TIOCGWINSZ, &size) != 0 || context.Variable("TERM") == "dumb") return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

int main(int argc, char** argv) {
  ResetInheritance();
  // gRPC's errors reach the user as ordinary messages. Its log lines are turned off, because they
  // would be mixed into a compiler's output.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  const lockstep::server::Engine engine = {
      lockstep::engine::ValidateRequest, lockstep::engine::RunCheck, lockstep::engine::ExplainCheck,
      lockstep::engine::CompileWithoutSecrets};
  std::error_code no_directory;
  lockstep::cli::Context context(std::cout, std::cerr, engine,
                                 std::filesystem::current_path(no_directory), {}, umask(0));
  context.input = STDIN_FILENO;
  umask(context.umask);
  for (char** entry = environ; *entry != nullptr; ++entry) context.environment.emplace_back(*entry);
  context.terminal_columns = TerminalColumns(STDERR_FILENO, context);
  context.output_columns = TerminalColumns(STDOUT_FILENO, context);
  return lockstep::cli::RunCommandLine(std::vector<std::string>(argv + 1, argv + argc), context);
}
