#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/command.h"
#include "client/new_suite.h"

namespace lockstep {
namespace {

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(
      const NewSuite suite,
      AddSuite(arguments.operand.value_or(""),
               arguments.command.value_or(std::vector<std::string>()), context.directory));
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

}  // namespace lockstep
