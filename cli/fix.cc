#include "client/actions/fix.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/checking.h"
#include "cli/opened_check.h"
#include "client/report/fix_report.h"
#include "client/report/styled_text.h"
#include "client/report/wording.h"

namespace lockstep::cli {
namespace {

constexpr Flag kToFlag = {"to", "FILE", "Where the patch goes (default: standard output)"};
constexpr Flag kApplyFlag = {"apply", "",
                             "Edit the files of the tree; an installed package only gets a patch"};

// Returns the rows that say what became of the patch.
absl::StatusOr<std::string> Deliver(const engine::FixRequest& request, const engine::Fixed& fixed,
                                    const Arguments& arguments, Destinations& destinations,
                                    const Context& context) {
  const bool applies = arguments.flags.contains(kApplyFlag.name);
  std::string to = arguments.Value(kToFlag.name);
  std::string patch = client::PatchOf(fixed);
  std::string rows;
  if (patch.empty()) return rows;
  if (to.empty() && !destinations.takes_standard_output())
    context.out << (context.output_columns != 0 ? Printable(patch) : patch);
  if (const std::string rest = client::PatchOf(fixed, /*installed_only=*/true);
      applies && to.empty() && !rest.empty()) {
    to = absl::StrCat("lockstep-", request.check.id(), ".patch");
    for (int copy = 2; access(to.c_str(), F_OK) == 0; ++copy)
      to = absl::StrCat("lockstep-", request.check.id(), "-", copy, ".patch");
    patch = rest;
    RETURN_IF_ERROR(destinations.Add(to));
  }
  if (!to.empty()) RETURN_IF_ERROR(destinations.Write(to, patch));
  if (to != "-") client::AddRow(rows, "patch", to);
  if (applies) RETURN_IF_ERROR(client::ApplyFix(request, fixed));
  for (const v1::Fix::File& file : fixed.report.files()) {
    if (!file.folder().empty()) {
      client::AddRow(
          rows, "package",
          absl::StrCat(file.path(), " is installed in ", file.folder(), ", and is left alone"));
    } else if (applies) {
      client::AddRow(rows, "edited", file.path());
    }
  }
  return rows;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const OpenedCheck opened, OpenedCheck::Open(arguments, context));
  client::CheckOptions flags;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, flags));
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(flags, destinations));
  RETURN_IF_ERROR(destinations.Add(arguments.Value(kToFlag.name)));
  ASSIGN_OR_RETURN(engine::FixRequest request,
                   client::RequestToFix(opened.check(), arguments.Value(kTreeFlag.name), context));
  client::AlsoAllowGaps(flags.request, request.again);
  request.again.set_budget_ms(flags.request.budget_ms());
  if (arguments.flags.contains(kApplyFlag.name))
    RETURN_IF_ERROR(client::ValidateUnchanged(request));

  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const engine::Fixed fixed,
                   client::FindFix(request, ForAction(nullptr, context, interrupts)));
  ASSIGN_OR_RETURN(const std::string rows,
                   Deliver(request, fixed, arguments, destinations, context));
  v1::Check check = opened.check();
  *check.mutable_fix() = fixed.report;
  RETURN_IF_ERROR(WriteReports(check, flags, destinations));
  // Standard output holds nothing but the patch, so that it can be piped.
  context.err << client::Painted(client::FixReport(fixed.report) + rows,
                                 context.color && context.terminal_columns != 0);
  return fixed.report.complete() ? 0 : 1;
}

}  // namespace

Command FixCommand() {
  std::vector<Flag> flags = {kToFlag, kApplyFlag, kTreeFlag, kFromFileFlag};
  for (const Flag& flag : CheckFlags({"budget", "allow-gap", "json", "sarif"}))
    flags.push_back(flag);
  return {
      .name = "fix",
      .summary = "Find a patch or build settings that remove a check's findings, and verify them",
      .operand = "ID",
      .flags = std::move(flags),
      .examples =
          "  lockstep fix last\n  lockstep fix 12 --to fix.patch\n  lockstep fix 12 --apply\n\n"
          "Exit code: 0 if every finding is fixed, 1 if not, 2 for an error.\n",
      .run = Run};
}

}  // namespace lockstep::cli
