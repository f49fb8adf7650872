#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "ci/junit.h"
#include "ci/sarif.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "cli/interrupts.h"
#include "client/check_options.h"
#include "client/json_report.h"
#include "client/progress_display.h"
#include "client/suite.h"
#include "client/text_report.h"
#include "client/wording.h"

namespace lockstep {
namespace {

constexpr std::string_view kExamples = R"(  lockstep check -- nvcc -c saxpy.cu -o saxpy.o
  lockstep check --vary all,-path --output 'build/*.o' -- make -j4
  lockstep check --output - -- opt -O2 -S input.ll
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

// Goes on after a mistake, so that `options` still says where to report it.
absl::Status ReadOptions(const Arguments& arguments, const Context& context,
                         CheckOptions& options) {
  absl::Status first_mistake = ChooseCommand(arguments, context, options);
  for (const CheckOption& option : AllCheckOptions()) {
    const auto given = arguments.flags.find(option.name);
    if (given == arguments.flags.end()) continue;
    if (const absl::Status set = option.Set(given->second, context.directory, options); !set.ok()) {
      first_mistake.Update(
          absl::InvalidArgumentError(absl::StrCat("--", option.name, " ", set.message())));
    }
  }
  v1::CheckRequest& request = options.request;
  request.set_umask(context.umask);
  for (const std::string& variable : context.environment) {
    const bool stale = variable.starts_with("PWD=") && request.directory() != context.directory;
    request.add_environment(stale ? absl::StrCat("PWD=", request.directory()) : variable);
  }
  return first_mistake;
}

absl::StatusOr<v1::Check> Submit(const v1::CheckRequest& request, const Arguments& arguments,
                                 const Context& context) {
  const Interrupts interrupts;  // Outlasts the connection, whose end waits for the clean-up.
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kCreate));
  ProgressDisplay display(context.err, context.terminal_columns);
  const absl::Time start = absl::Now();
  return connection.client->RunCheck(
      request, [&](const v1::Progress& progress) { display.Show(progress, absl::Now() - start); },
      interrupts.raised());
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

absl::Status Publish(const v1::Check& check, const CheckOptions& options,
                     const Destinations& destinations) {
  absl::Status status;
  if (!options.json.empty()) {
    const absl::StatusOr<std::string> json = JsonReport(check);
    status = json.ok() ? destinations.Write(options.json, *json) : json.status();
  }
  if (!options.junit.empty()) status.Update(destinations.Write(options.junit, JunitReport(check)));
  if (!options.sarif.empty()) status.Update(destinations.Write(options.sarif, SarifReport(check)));
  return status;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  CheckOptions options;
  absl::Status usage = ReadOptions(arguments, context, options);
  Destinations destinations(arguments, context);
  for (std::string* path : {&options.json, &options.junit, &options.sarif}) {
    if (const absl::Status added = destinations.Add(*path); !added.ok()) {
      usage.Update(added);
      path->clear();
    }
  }
  const absl::StatusOr<v1::Check> check =
      usage.ok() ? Submit(options.request, arguments, context) : usage;
  if (!check.ok()) {
    Publish(Refusal(options.request, check.status()), options, destinations).IgnoreError();
    return check.status();
  }
  // Files come first, since a closed pipe ends the process.
  const absl::Status published = Publish(*check, options, destinations);
  (destinations.takes_standard_output() ? context.err : context.out)
      << TextReport(*check, Occasion::kJustRan);
  RETURN_IF_ERROR(published);
  return ExitCode(check->verdict());
}

}  // namespace

Command CheckCommand() {
  Command command = {
      .name = "check",
      .summary = "Run a command several times, compare what it makes, and explain any difference",
      .operand = "(-- COMMAND... | SUITE)",
      .takes_command = true,
      .examples = kExamples,
      .run = Run,
  };
  for (const CheckOption& option : AllCheckOptions()) {
    command.flags.push_back(
        {option.name, option.placeholder, option.help, option.kind == CheckOption::Kind::kList});
  }
  command.flags.insert(command.flags.end(), {kDatabaseFlag, kServerFlag});
  return command;
}

}  // namespace lockstep
