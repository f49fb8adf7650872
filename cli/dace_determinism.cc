// Stands in for GT4Py's scripts/python/dace_determinism.py. See docs/dace-determinism.md.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "ci/dace_determinism/diffs.h"
#include "ci/dace_determinism/suite_runs.h"
#include "cli/checking.h"
#include "cli/interrupts.h"
#include "client/report/report_file.h"
#include "client/report/styled_text.h"
#include "client/report/text_report.h"
#include "compiler_core/engine.h"

namespace lockstep::cli {
namespace {

namespace job = dace_determinism;

// A flag's value as a real path. Empty if there is none.
std::string PathOf(std::string path, const Context& context) {
  if (path.empty()) return path;
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, context.Variable("HOME"));
  path = AbsolutePath(path, context.directory);
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

absl::StatusOr<bool> Choice(const Arguments& arguments, const std::string& name, bool usual) {
  const bool on = arguments.flags.contains(name);
  const bool off = arguments.flags.contains("no-" + name);
  if (on && off)
    return absl::InvalidArgumentError(
        absl::StrCat("give --", name, " or --no-", name, ", not both"));
  return on || (usual && !off);
}

absl::StatusOr<std::string> FindPython(const Arguments& arguments, const Context& context) {
  const std::string given = arguments.Value("python");
  for (const std::string& name :
       given.empty() ? std::vector<std::string>{"python", "python3"} : std::vector{given}) {
    std::string path = FindProgram(name, context.Variable("PATH"), context.directory);
    if (!path.empty()) return path;
  }
  return absl::NotFoundError(absl::StrCat("program not found: ", given.empty() ? "python" : given));
}

std::string Diff(std::string_view first, std::string_view second, const std::string& path) {
  return engine::UnifiedDiff(first, second, "run1/" + path, "run2/" + path);
}

absl::Status WriteReport(const job::Comparison& comparison, const std::string& path) {
  RETURN_IF_ERROR(MakeDirectories(std::string(DirectoryName(path))));
  return client::PublishReport(path, job::Report(comparison));
}

int ExitCodeOf(const job::Comparison& comparison, const Context& context) {
  if (comparison.exit_code != 0) context.err << "lockstep: " << comparison.problem << "\n";
  return comparison.exit_code;
}

absl::StatusOr<int> RunCheck(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const bool healthy, Choice(arguments, "runs-healthy", false));
  if (!arguments.flags.contains("run1") || !arguments.flags.contains("run2"))
    return absl::InvalidArgumentError("give the two caches with --run1 and --run2");
  const absl::StatusOr<std::string> python = FindPython(arguments, context);
  const absl::StatusOr<std::string> pattern =
      python.ok() ? job::FetchPattern(*python, context.environment) : python;
  if (arguments.flags.contains("python")) RETURN_IF_ERROR(pattern.status());
  if (!pattern.ok())
    context.err << "lockstep: found no GT4Py to ask, so folder names are read as in GT4Py 1.2\n";

  std::vector<job::Cache> caches;
  for (const char* flag : {"run1", "run2"}) {
    ASSIGN_OR_RETURN(const job::Listing listing,
                     job::ListCache(PathOf(arguments.Value(flag), context)));
    ASSIGN_OR_RETURN(caches.emplace_back(),
                     job::ReadCache(listing, pattern.value_or(job::kKnownPattern)));
  }
  const job::Comparison comparison = job::Compare(caches[0], caches[1], healthy);
  if (const std::string folder = PathOf(arguments.Value("diffs-dir"), context); !folder.empty())
    RETURN_IF_ERROR(job::WriteDiffs(comparison, {}, Diff, folder));
  if (const std::string path = PathOf(arguments.Value("report"), context); !path.empty()) {
    RETURN_IF_ERROR(WriteReport(comparison, path));
  } else {
    context.out << job::Report(comparison);
  }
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
  ASSIGN_OR_RETURN(const std::string python, FindPython(arguments, context));
  ASSIGN_OR_RETURN(const std::string pattern, job::FetchPattern(python, context.environment));

  const Interrupts interrupts;  // Outlasts the connection, whose end waits for the clean-up.
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  const std::string given = arguments.Value("workdir");
  const std::string folder = PathOf(given.empty() ? "_dace_deterministic_codegen" : given, context);
  RETURN_IF_ERROR(job::ClearWorkFolder(folder));
  // Only inside the tree does every machine keep the runs' files apart.
  const std::string here = PathOf(".", context);
  const std::string runs = IsWithin(folder, here) ? folder : here + "/_lockstep_runs";
  job::RequestSuiteRuns(python, arguments.command.value_or(std::vector<std::string>()), runs,
                        options.request);
  ASSIGN_OR_RETURN(const v1::Check check,
                   PerformCheck(connection, options, context, interrupts.raised()));
  RETURN_IF_ERROR(WriteReports(check, options, destinations));
  std::ostream& out = destinations.takes_standard_output() ? context.err : context.out;

  const absl::StatusOr<job::Comparison> comparison = job::CompareSuiteRuns(
      check, runs, pattern, [&](std::string_view id) { return connection.client->ReadBlob(id); });
  if (comparison.ok()) {
    RETURN_IF_ERROR(job::WriteDiffs(*comparison, check, Diff, folder + "/diffs"));
    RETURN_IF_ERROR(WriteReport(*comparison, folder + "/report.txt"));
  }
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
                {"no-self-check", "", "Do not"}},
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
