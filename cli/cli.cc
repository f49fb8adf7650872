#include "cli/cli.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/parser.h"
#include "client/suggestion.h"
#include "client/version.h"

namespace lockstep {
namespace {

constexpr int kErrorExitCode = 2;
constexpr size_t kNameWidth = 9;

std::string Overview(std::span<const Command> commands) {
  std::string text =
      "Usage: lockstep COMMAND [OPTIONS]\n\n"
      "Finds out whether a compiler always gives the same code, and if not, which pass is at\n"
      "fault and why.\n\nCommands:\n";
  for (const Command& command : commands) {
    const bool fits = command.name.size() < kNameWidth;
    absl::StrAppendFormat(&text, "  %-*s%s%s\n", kNameWidth, command.name,
                          fits ? "" : "\n" + std::string(2 + kNameWidth, ' '), command.summary);
  }
  return text +
         "\nExamples:\n"
         "  lockstep check -- nvcc -c saxpy.cu -o saxpy.o\n"
         "  lockstep diff last\n"
         "  lockstep check --help\n"
         "  lockstep --version\n";
}

absl::Status UnknownCommand(const std::string& word, std::span<const Command> commands) {
  std::vector<std::string> names = {"--help", "--version"};
  for (const Command& command : commands) names.emplace_back(command.name);
  std::string hint = DidYouMean(word, names);
  if (hint.empty() && word.starts_with('-')) hint = "; options follow the command's name";
  return absl::InvalidArgumentError(
      absl::StrCat(word.starts_with('-') ? "unknown option '" : "unknown command '", word, "'",
                   hint, "\nSee 'lockstep --help'."));
}

absl::StatusOr<int> Dispatch(std::span<const std::string> words, const Context& context) {
  const Command commands[] = {CheckCommand(),   ExplainCommand(),   InitCommand(),
                              ListCommand(),    ShowCommand(),      DiffCommand(),
                              CompareCommand(), ExportCommand(),    ImportCommand(),
                              ServeCommand(),   DaceCheckCommand(), DaceCiCheckCommand()};
  if (words.empty()) {
    context.err << Overview(commands);
    return kErrorExitCode;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    context.out << Overview(commands);
    return 0;
  }
  if (words[0] == "--version") {
    context.out << "lockstep " << kVersion << "\n";
    return 0;
  }
  const bool is_group = std::ranges::any_of(
      commands, [&](const Command& each) { return each.name.starts_with(words[0] + " "); });
  if (is_group && (words.size() == 1 || words[1] == "--help" || words[1] == "-h")) {
    (words.size() == 1 ? context.err : context.out) << Overview(commands);
    return words.size() == 1 ? kErrorExitCode : 0;
  }
  const std::string name = is_group ? absl::StrCat(words[0], " ", words[1]) : words[0];
  const Command* command = std::ranges::find(commands, name, &Command::name);
  if (command == std::end(commands)) return UnknownCommand(name, commands);
  ASSIGN_OR_RETURN(const Arguments arguments,
                   ParseArguments(*command, words.subspan(is_group ? 2 : 1)));
  if (arguments.help) {
    context.out << HelpText(*command);
    return 0;
  }
  if (context.directory.empty()) return absl::NotFoundError("the working directory is gone");
  return command->run(arguments, context);
}

}  // namespace

int RunCommandLine(std::span<const std::string> words, const Context& context) {
  absl::StatusOr<int> exit_code = Dispatch(words, context);
  if (!context.out.flush() && exit_code.ok()) {
    exit_code = absl::DataLossError("cannot write to standard output");
  }
  if (exit_code.ok()) return *exit_code;
  context.err << "lockstep: " + Printable(exit_code.status().message()) + "\n" << std::flush;
  return kErrorExitCode;
}

}  // namespace lockstep
