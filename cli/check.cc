#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/checking.h"
#include "cli/interrupts.h"
#include "client/saved_outputs.h"
#include "client/suite.h"

namespace lockstep {
namespace {

constexpr std::string_view kExamples = R"(  lockstep check -- nvcc -c saxpy.cu -o saxpy.o
  lockstep check --vary all,-path --output 'build/*.o' -- make -j4
  lockstep check --output - -- opt -O2 -S input.ll
  lockstep check --sources-only --budget 55m -- pytest -n 8 tests/
  lockstep check --target sm_90 --target gfx942 --save binaries kernel.cu
  lockstep check --junit report.xml kernels      (a suite in lockstep.toml)

Exit code: 0 deterministic, 1 runs or targets differ, 2 compile failed or error, 3 nothing compared.
)";

bool IsSource(std::string_view name) {
  return std::ranges::any_of(std::array{".ll", ".bc", ".cu", ".hip", ".sdfg"},
                             [&](const char* ending) { return name.ends_with(ending); });
}

absl::Status ChooseCommand(const Arguments& arguments, const Context& context,
                           CheckOptions& options) {
  if (arguments.operand && arguments.command) {
    return absl::InvalidArgumentError(
        absl::StrCat("give a suite or a command, not both: '", *arguments.operand,
                     "' stands before --; --output and --ignore take one quoted glob each"));
  }
  if (arguments.operand && IsSource(*arguments.operand)) {
    options.request.set_source(*arguments.operand);
    options.request.set_directory(context.directory);
    return absl::OkStatus();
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

// A failure to save the outputs does not lose the verdict.
absl::StatusOr<v1::Check> Submit(const CheckOptions& options, const Arguments& arguments,
                                 const Context& context, absl::Status& saved) {
  if (!options.save.empty()) RETURN_IF_ERROR(ProbeFolder(options.save));
  const Interrupts interrupts;  // Outlasts the connection, whose end waits for the clean-up.
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(
      v1::Check check,
      connection.client->RunCheck(options.request, ProgressShower(context), interrupts.raised()));
  if (!options.save.empty())
    saved = SaveOutputs(
        check, [&](std::string_view id) { return connection.client->ReadBlob(id); }, options.save);
  return check;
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
  absl::Status saved;
  const absl::StatusOr<v1::Check> check =
      usage.ok() ? Submit(options, arguments, context, saved) : usage;
  if (check.ok()) {
    absl::StatusOr<int> exit_code = Conclude(*check, options, destinations, context);
    RETURN_IF_ERROR(saved);
    return exit_code;
  }
  WriteReports(Refusal(options.request, check.status()), options, destinations).IgnoreError();
  return check.status();
}

}  // namespace

Command CheckCommand() {
  return {
      .name = "check",
      .summary = "Run a command several times, compare what it makes, and explain any difference",
      .operand = "(-- COMMAND... | SUITE | SOURCE)",
      .takes_command = true,
      .flags = CheckFlags(),
      .examples = kExamples,
      .run = Run,
  };
}

}  // namespace lockstep
