
#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/checking.h"
#include "cli/input.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"
#include "client/report/bug_report.h"
#include "client/report/styled_text.h"
#include "client/report/wording.h"
#include "compiler_core/engine.h"
#include "proto/masking.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

constexpr Flag kInputFlag = {"input", "FILE",
                             "The file to shrink; it is not changed (default: the finding's unit)"};
constexpr Flag kToFlag = {"to", "FILE", "Where the result goes (default: reduced-NAME)"};
constexpr Flag kReportFlag = {"report", "FOLDER",
                              "Where the bug report goes (default: that name with .report)"};
constexpr Flag kBudgetFlag = {"budget", "DURATION", "Stop shrinking after this long, such as 10m"};

// Empty for a program of a Python compiler, which has no file of its own.
absl::StatusOr<std::string> InputOf(const engine::ReduceRequest& request,
                                    const Arguments& arguments, const Context& context) {
  const std::string given = arguments.Value(kInputFlag.name);
  if (given.empty() && !request.finding.variants().empty()) return "";
  if (given.empty() && std::ranges::count(request.finding.outputs(), request.finding.unit()) != 0)
    return absl::InvalidArgumentError("give --input, the file to shrink");
  std::error_code error;
  std::string path =
      fs::canonical(given.empty() ? AbsolutePath(request.finding.unit(), request.check.directory())
                                  : AbsolutePath(given, context.directory),
                    error);
  if (!error) return path;
  return absl::InvalidArgumentError(
      given.empty() ? "give --input, the file to shrink"
                    : absl::StrCat("cannot read ", given, ": ", error.message()));
}

absl::StatusOr<engine::ReduceRequest> RequestOf(const v1::Check& check, const Arguments& arguments,
                                                const Context& context) {
  engine::ReduceRequest request;
  ASSIGN_OR_RETURN(const int index, ChosenFinding(arguments, check));
  request.finding = check.findings(index);
  ASSIGN_OR_RETURN(request.check, RequestHere(check, arguments, context));
  RETURN_IF_ERROR(RestoreSecrets(SecretsOf(request.check), request.check));
  const std::vector<int> witnesses = engine::WitnessesOf(check, &request.finding);
  engine::RepeatOnly(check, witnesses, request.check);
  // A cut can make a compiler loop.
  if (request.check.timeout_ms() == 0)
    request.check.set_timeout_ms(
        30'000 + static_cast<uint64_t>(50'000 * check.runs(witnesses[0]).seconds()));
  ASSIGN_OR_RETURN(request.input, InputOf(request, arguments, context));
  if (arguments.flags.contains(kBudgetFlag.name))
    request.budget =
        ParseDuration(arguments.Value(kBudgetFlag.name)).value_or(absl::ZeroDuration());
  if (request.budget == absl::ZeroDuration())
    return absl::InvalidArgumentError("--budget takes such as 90s or 10m");
  return request;
}

// The input lies where the command expects it, and so do the folders of its outputs.
client::BugReport ReportOf(const v1::Check& check, const engine::ReduceRequest& request,
                           const engine::Reduction& reduction) {
  client::BugReport report{check, reduction.finding ? *reduction.finding : request.finding,
                           reduction.command, reduction.files, reduction.notes};
  if (report.files.contains(engine::kSavedScript))
    report.command = {"python3", engine::kSavedScript};
  if (report.command.empty()) report.source = request.check.source();
  if (request.input.empty()) return report;
  const auto is_below = [](const fs::path& path) {
    return !path.empty() && path.is_relative() && *path.lexically_normal().begin() != "..";
  };
  const fs::path place = fs::path(request.input).lexically_relative(request.check.directory());
  const std::string name = is_below(place) ? place : place.filename();
  report.files[name] = reduction.input;
  if (AbsolutePath(report.source, request.check.directory()) == request.input) report.source = name;
  for (std::string& word : report.command) {
    if (AbsolutePath(word, request.check.directory()) == request.input) word = name;
    std::error_code error;
    const fs::path folder = fs::path(word).parent_path();
    if (is_below(folder) && fs::is_directory(fs::path(request.check.directory()) / folder, error))
      report.files[folder.string() + "/"];
  }
  return report;
}

// The report is for others to read. The reduced input itself has to stay as it is.
void MaskReduction(const Secrets& secrets, engine::Reduction& reduction) {
  for (std::string& word : reduction.command) word = secrets.Mask(word);
  for (std::string& note : reduction.notes) note = secrets.MaskProse(note);
  for (auto& [name, content] : reduction.files)
    content = secrets.MaskFile(content).value_or(content);
  if (reduction.finding) MaskSecrets(secrets, *reduction.finding);
}

std::string SizeOf(std::string_view content) {
  return absl::StrContains(content, '\0') ? Counted(content.size(), "byte")
                                          : Counted(std::ranges::count(content, '\n'), "line");
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const OpenedCheck opened, OpenedCheck::Open(arguments, context));
  ASSIGN_OR_RETURN(engine::ReduceRequest request, RequestOf(opened.check(), arguments, context));
  std::string to = arguments.Value(kToFlag.name);
  if (to.empty())
    to = request.input.empty() ? "reduced.sdfg" : absl::StrCat("reduced-", BaseName(request.input));
  std::string folder = arguments.Value(kReportFlag.name);
  if (folder.empty()) folder = (to == "-" ? "reduced" : to) + ".report";
  std::error_code error;
  if (fs::equivalent(AbsolutePath(to, context.directory), request.input, error))
    return absl::InvalidArgumentError("--to names the input itself, which would be lost");
  const std::string real_folder =
      fs::weakly_canonical(AbsolutePath(folder, context.directory), error);
  if (IsWithin(request.input, real_folder) ||
      fs::weakly_canonical(AbsolutePath(to, context.directory), error) == real_folder)
    return absl::InvalidArgumentError(
        "the report's folder would take the place of the input or the result: give --report "
        "another");
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(destinations.Add(to));
  RETURN_IF_ERROR(client::ProbeBugReport(AbsolutePath(folder, context.directory)));

  const Interrupts interrupts;
  RETURN_IF_ERROR(GiveInputAgain(/*is_remote=*/false, context, interrupts.raised(), request.check));
  ASSIGN_OR_RETURN(engine::Reduction reduction, [&] {
    engine::ProgressSink sink(ProgressShower(context, "reducing"));
    return engine::Reduce(request, sink, interrupts.raised());
  }());
  MaskReduction(SecretsOf(request.check), reduction);
  if (request.input.empty() && !reduction.files.contains(engine::kSavedSdfg))
    return absl::FailedPreconditionError(
        absl::StrCat(reduction.notes.empty() ? "that stage takes no SDFG" : reduction.notes[0],
                     "; give --input, the file to shrink"));
  RETURN_IF_ERROR(destinations.Write(
      to, request.input.empty() ? reduction.files.at(engine::kSavedSdfg) : reduction.input));
  const client::BugReport report = ReportOf(opened.check(), request, reduction);
  RETURN_IF_ERROR(client::WriteBugReport(report, AbsolutePath(folder, context.directory)));

  std::string text =
      request.input.empty()
          ? "REDUCED   to the SDFG that goes into the stage\n"
          : absl::StrCat("REDUCED   from ", SizeOf(ReadFile(request.input).value_or("")), " to ",
                         SizeOf(reduction.input), " in ", Counted(reduction.trials, "trial"), "\n");
  client::AddRow(text, "stage",
                 absl::StrCat(request.finding.stage(),
                              reduction.finding ? ", found again in the result" : ""));
  if (!report.command.empty()) client::AddRow(text, "command", ShellQuote(report.command));
  for (const std::string& note : reduction.notes) client::AddRow(text, "note", note);
  client::AddRow(text, "result", to);
  client::AddRow(text, "report", folder + "/README.md");
  (to == "-" ? context.err : context.out) << client::Painted(text, context.color && to != "-");
  return interrupts.raised() ? 2 : 0;
}

}  // namespace

Command ReduceCommand() {
  return {.name = "reduce",
          .summary = "Shrink an input while a finding stays, and write a folder for a bug report",
          .operand = "ID",
          .flags = {kInputFlag, kToFlag, kReportFlag, kFindingFlag, kBudgetFlag, kTreeFlag,
                    kFromFileFlag, kDatabaseFlag, kServerFlag},
          .examples =
              "  lockstep reduce last --input big.ll --to small.ll\n  lockstep reduce 12      (for "
              "DaCe: the SDFG before the pass, and a script)\n",
          .run = Run};
}

}  // namespace lockstep::cli
