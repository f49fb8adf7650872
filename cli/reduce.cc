#include "client/actions/reduce.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/checking.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"
#include "client/report/bug_report.h"
#include "client/report/styled_text.h"
#include "client/report/wording.h"
#include "compiler_core/engine.h"

namespace lockstep::cli {
namespace {

constexpr Flag kInputFlag = {"input", "FILE",
                             "The file to shrink; it is not changed (default: the finding's unit)"};
constexpr Flag kToFlag = {"to", "FILE", "Where the result goes (default: reduced-NAME)"};
constexpr Flag kReportFlag = {
    "report", "FOLDER", "Where the bug report goes (default: the result's name plus .report)"};
constexpr Flag kBudgetFlag = {"budget", "DURATION", "Stop shrinking after this long, such as 10m"};

absl::StatusOr<engine::ReduceRequest> RequestOf(const v1::Check& check, const Arguments& arguments,
                                                const Context& context) {
  ASSIGN_OR_RETURN(const int finding, ChosenFinding(arguments, check));
  ASSIGN_OR_RETURN(engine::ReduceRequest request,
                   client::RequestToReduce(check, finding, arguments.Value(kInputFlag.name),
                                           arguments.Value(kTreeFlag.name), context));
  if (arguments.flags.contains(kBudgetFlag.name))
    request.budget =
        ParseDuration(arguments.Value(kBudgetFlag.name)).value_or(absl::ZeroDuration());
  if (request.budget == absl::ZeroDuration())
    return absl::InvalidArgumentError("--budget takes a duration, such as 90s or 10m");
  return request;
}

std::string SizeOf(std::string_view content) {
  return absl::StrContains(content, '\0') ? Counted(content.size(), "byte")
                                          : Counted(std::ranges::count(content, '\n'), "line");
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const OpenedCheck opened, OpenedCheck::Open(arguments, context));
  ASSIGN_OR_RETURN(engine::ReduceRequest request, RequestOf(opened.check(), arguments, context));
  std::string to = arguments.Value(kToFlag.name);
  if (to.empty() && !request.input.empty()) to = absl::StrCat("reduced-", BaseName(request.input));
  std::string folder = arguments.Value(kReportFlag.name);
  Destinations destinations(arguments, context);
  const auto validate_paths = [&]() -> absl::Status {
    if (folder.empty()) folder = (to == "-" ? "reduced" : to) + ".report";
    RETURN_IF_ERROR(client::ValidateResultPaths(request.input, AbsolutePath(to, context.directory),
                                                AbsolutePath(folder, context.directory)));
    RETURN_IF_ERROR(destinations.Add(to));
    return client::ValidateBugReportFolder(AbsolutePath(folder, context.directory));
  };
  if (!to.empty()) RETURN_IF_ERROR(validate_paths());

  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const engine::Reduction reduction,
                   client::ReduceInput(request, ForAction(nullptr, context, interrupts)));
  if (to.empty()) {
    // The extension of a saved IR is known only once the probe has saved it.
    to = "reduced" + reduction.saved_ir.substr(reduction.saved_ir.find('.'));
    RETURN_IF_ERROR(validate_paths());
  }
  RETURN_IF_ERROR(destinations.Write(
      to, request.input.empty() ? reduction.files.at(reduction.saved_ir) : reduction.input));
  client::BugReport report = client::BugReportOf(opened.check(), request, reduction);
  client::AddPatch(arguments.Value(kTreeFlag.name), request.budget,
                   ForAction(nullptr, context, interrupts), report);
  RETURN_IF_ERROR(client::WriteBugReport(report, AbsolutePath(folder, context.directory)));

  std::string text =
      request.input.empty()
          ? "REDUCED   to the IR that goes into the stage\n"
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
  return {
      .name = "reduce",
      .summary =
          "Shrink an input as far as it still shows a finding, and write a folder for a bug report",
      .operand = "ID",
      .flags = {kInputFlag, kToFlag, kReportFlag, kFindingFlag, kBudgetFlag, kTreeFlag,
                kFromFileFlag, kDatabaseFlag, kServerFlag},
      .examples =
          "  lockstep reduce last --input big.ll --to small.ll\n  lockstep reduce 12      (for "
          "DaCe: the SDFG before the pass, and a script)\n",
      .run = Run};
}

}  // namespace lockstep::cli
