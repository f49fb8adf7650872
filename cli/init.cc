#include "absl/strings/str_cat.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/command.h"
#include "client/options/new_suite.h"

namespace lockstep::cli {
namespace {

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  // lockstep.toml is meant to be committed, so secrets in the command are replaced with markers. A
  // check fills the markers in from its own environment.
  std::vector<std::string> command = arguments.command.value_or(std::vector<std::string>());
  const Secrets secrets(context.environment, command);
  for (std::string& word : command) word = secrets.Mask(word);
  ASSIGN_OR_RETURN(const client::NewSuite suite,
                   client::AddSuite(arguments.operand.value_or(""), command, context.directory));
  context.out << Printable(absl::StrCat("Added to lockstep.toml:\n\n", suite.text,
                                        "\nRun it with: lockstep check ", suite.name, "\n"));
  return 0;
}

}  // namespace

Command InitCommand() {
  return {
      .name = "init",
      .summary = "Add a suite to lockstep.toml, for a command or for the project in this folder",
      .operand = "[NAME] [-- COMMAND...]",
      .takes_command = true,
      .examples = "  lockstep init\n  lockstep init kernels -- make -j4\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
