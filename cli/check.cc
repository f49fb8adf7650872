#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/checking.h"
#include "cli/interrupts.h"
#include "client/suite.h"

namespace lockstep {
namespace {

constexpr std::string_view kExamples = R"(  lockstep check -- nvcc -c saxpy.cu -o saxpy.o
  lockstep check --vary all,-path --output 'build/*.o' -- make -j4
  lockstep check --output - -- opt -O2 -S input.ll
  lockstep check --sources-only --budget 55m -- pytest -n 8 tests/
  lockstep check --junit report.xml kernels      (a suite in lockstep.toml)

Exit code: 0 deterministic, 1 nondeterministic, 2 compile failed or error, 3 nothing compared.
)";

absl::Status ChooseCommand(const Arguments& arguments, const Context& context,
                           CheckOptions& options) {
  if (arguments.operand && arguments.command) {
    return absl::InvalidArgumentError(
        absl::StrCat("give a suite or a command, not both: '", *arguments.operand,
                     "' stands before --; --output and --ignore take one quoted glob each"));
  }
  if (arguments.operand) {
    ASSIGN_OR_RETURN(options, LoadSuite(*arguments.operand, context.directory));
    return absl::OkStatus();
  }
  if (!arguments.command || arguments.command->empty()) {
    return absl::InvalidArgumentError(
        "nothing to check: give a command after --, as in 'lockstep check -- make', or a suite");
  }
  options.request.mutable_command()->Assign(arguments.command->begin(), arguments.command->end());
  options.request.set_directory(context.directory);
  return absl::OkStatus();
}

absl::StatusOr<v1::Check> Submit(const v1::CheckRequest& request, const Arguments& arguments,
                                 const Context& context) {
  const Interrupts interrupts;  // Outlasts the connection, whose end waits for the clean-up.
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kCreate));
  return connection.client->RunCheck(request, ProgressShower(context), interrupts.raised());
}

// Stands in for a check that gave no result, so that no report of an earlier one is left in place.
v1::Check Refusal(const v1::CheckRequest& request, const absl::Status& reason) {
  v1::Check check;
  check.set_verdict(v1::Check::ERROR);
  check.set_summary(ValidUtf8(reason.message()));
  for (const std::string& word : request.command()) check.add_command(ValidUtf8(word));
  check.set_directory(ValidUtf8(request.directory()));
  check.set_suite(request.suite());
  return check;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  CheckOptions options;
  absl::Status usage = ChooseCommand(arguments, context, options);
  usage.Update(ApplyCheckFlags(arguments, context, options));
  Destinations destinations(arguments, context);
  usage.Update(AddReports(options, destinations));
  const absl::StatusOr<v1::Check> check =
      usage.ok() ? Submit(options.request, arguments, context) : usage;
  if (check.ok()) return Conclude(*check, options, destinations, context);
  WriteReports(Refusal(options.request, check.status()), options, destinations).IgnoreError();
  return check.status();
}

}  // namespace

Command CheckCommand() {
  return {
      .name = "check",
      .summary = "Run a command several times, compare what it makes, and explain any difference",
      .operand = "(-- COMMAND... | SUITE)",
      .takes_command = true,
      .flags = CheckFlags(),
      .examples = kExamples,
      .run = Run,
  };
}

}  // namespace lockstep
