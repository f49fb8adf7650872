// The commands that replace GT4Py's scripts/python/dace_determinism.py.
// See docs/dace-determinism.md.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ci/dace_determinism/workflow.h"
#include "cli/checking.h"
#include "cli/interrupts.h"
#include "client/report/styled_text.h"
#include "client/report/text_report.h"
#include "compiler_core/engine.h"

namespace lockstep::cli {
namespace {

namespace job = ci::dace_determinism;

absl::StatusOr<bool> Choice(const Arguments& arguments, const std::string& name, bool usual) {
  const bool on = arguments.flags.contains(name);
  const bool off = arguments.flags.contains("no-" + name);
  if (on && off)
    return absl::InvalidArgumentError(
        absl::StrCat("give --", name, " or --no-", name, ", not both"));
  return on || (usual && !off);
}

std::string Diff(std::string_view first, std::string_view second, const std::string& path) {
  return engine::UnifiedDiff(first, second, "run1/" + path, "run2/" + path);
}

int ExitCodeOf(const job::Comparison& comparison, const Context& context) {
  if (comparison.exit_code != 0) context.err << "lockstep: " << comparison.problem << "\n";
  return comparison.exit_code;
}

absl::StatusOr<int> RunCheck(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const bool healthy, Choice(arguments, "runs-healthy", false));
  if (!arguments.flags.contains("run1") || !arguments.flags.contains("run2"))
    return absl::InvalidArgumentError("give the two caches with --run1 and --run2");
  const job::CacheOptions options{.caches = {arguments.Value("run1"), arguments.Value("run2")},
                                  .healthy = healthy,
                                  .python = arguments.Value("python"),
                                  .diffs_folder = arguments.Value("diffs-dir"),
                                  .report = arguments.Value("report")};
  ASSIGN_OR_RETURN(const job::Comparison comparison, job::CompareCaches(options, Diff, context));
  if (options.report.empty()) context.out << job::Report(comparison);
  return ExitCodeOf(comparison, context);
}

absl::StatusOr<int> RunCiCheck(const Arguments& arguments, const Context& context) {
  if (arguments.operand)
    return absl::InvalidArgumentError("put -- before the arguments for pytest");
  client::CheckOptions options;
  options.request.set_directory(context.directory);
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));
  ASSIGN_OR_RETURN(const bool self_check, Choice(arguments, "self-check", true));
  if (self_check) RETURN_IF_ERROR(job::SelfCheck());
  ASSIGN_OR_RETURN(job::SuiteJob suite, job::SuiteJob::Create(arguments.Value("python"), context));

  // Declared before the connection, so that signals are still caught while that cleans up.
  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  RETURN_IF_ERROR(suite.Prepare(arguments.Value("workdir"),
                                arguments.command.value_or(std::vector<std::string>()), context,
                                options.request));
  ASSIGN_OR_RETURN(const v1::Check check,
                   client::PerformCheck(options, ForAction(&connection, context, interrupts)));
  RETURN_IF_ERROR(WriteReports(check, options, destinations));
  std::ostream& out = destinations.takes_standard_output() ? context.err : context.out;

  const absl::StatusOr<job::Comparison> comparison = suite.CompareRuns(check, *connection.client);
  if (comparison.ok()) RETURN_IF_ERROR(suite.WriteResults(*comparison, check, Diff));
  out << client::Painted(client::TextReport(check, client::Occasion::kJustRan),
                         context.color && !destinations.takes_standard_output());
  RETURN_IF_ERROR(comparison.status());
  out << "\n" << job::Report(*comparison);
  return ExitCodeOf(*comparison, context);
}

constexpr Flag kPythonFlag = {"python", "EXE",
                              "The interpreter that has GT4Py (default: python on PATH)"};

}  // namespace

Command DaceCheckCommand() {
  return {
      .name = "dace-determinism check",
      .summary = "Compare two GT4Py build caches, as GT4Py's script of that name does",
      .flags = {{"run1", "PATH", "The first cache"},
                {"run2", "PATH", "The second cache"},
                {"diffs-dir", "PATH", "Write what differs in each program there"},
                {"report", "PATH", "Write the report there instead of printing it"},
                {"runs-healthy", "",
                 "No test failed, so unequal numbers of variants are a failure"},
                {"no-runs-healthy", "", "Skip programs with unequal numbers of variants (default)"},
                kPythonFlag},
      .examples =
          "  lockstep dace-determinism check --run1 a/.gt4py_cache --run2 b/.gt4py_cache\n\n"
          "Exit code: 0 deterministic, 1 differs, 2 error or nothing comparable, 3 no programs.\n",
      .run = RunCheck,
  };
}

Command DaceCiCheckCommand() {
  Command command = {
      .name = "dace-determinism ci-check",
      .summary = "Run GT4Py tests twice at once, compare their code, and blame what differs",
      .operand = "[-- PYTEST_ARGUMENTS...]",
      .takes_command = true,
      .flags = {{"workdir", "PATH",
                 "For report.txt and diffs/ (default: _dace_deterministic_codegen)"},
                kPythonFlag,
                {"dacecache", "PATH",
                 "Not needed: DaCe's cache is cold in each run, wherever it lies"},
                {"self-check", "", "Test the comparison first (default)"},
                {"no-self-check", "", "Skip that test"}},
      .examples =
          "  lockstep dace-determinism ci-check --budget 55m -- -n auto tests/next_tests\n\n"
          "Exit code: 0 deterministic, 1 differs, 2 error or nothing comparable, 3 no programs, or "
          "a gap.\n",
      .run = RunCiCheck,
  };
  std::ranges::copy(CheckFlags({"vary", "seed", "jobs", "budget", "shard", "no-explain",
                                "allow-gap", "json", "junit", "sarif"}),
                    std::back_inserter(command.flags));
  return command;
}

}  // namespace lockstep::cli
