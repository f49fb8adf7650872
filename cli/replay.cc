#include "client/actions/replay.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "cli/checking.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"
#include "client/actions/verify_fix.h"
#include "client/report/styled_text.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"
#include "compiler_core/engine.h"

namespace lockstep::cli {
namespace {

constexpr Flag kRunFlag = {"run", "N", "Only this run, counting from 0"};
constexpr Flag kExecFlag = {
    "exec", "COMMAND",
    "Start one run (default: the first witness) under gdb, lldb, 'strace -f'..."};
constexpr Flag kVerifyFlag = {
    "verify-fix", "", "Check the current tree under the witness runs' conditions and fresh seeds"};
constexpr Flag kAllowGapFlag = {"allow-gap", "KIND",
                                "With --verify-fix, accept this kind of gap too", true};
constexpr Flag kSendEnvFlag = {"send-env", "NAME", "Send this variable to a server too", true};
constexpr Flag kHereFlag = {"here", "", "Run on this machine, even if the check ran on a server"};

absl::StatusOr<std::vector<int>> ChosenRuns(const Arguments& arguments, const v1::Check& check) {
  ASSIGN_OR_RETURN(const std::optional<int> run, NumberOf(arguments, kRunFlag, 0));
  if (run && *run >= check.runs_size())
    return absl::InvalidArgumentError(
        absl::StrCat("check ", check.id(), " has runs 0 to ", check.runs_size() - 1));
  if (run) return std::vector{*run};
  if (check.findings().empty() && !arguments.flags.contains(kFindingFlag.name))
    return engine::WitnessesOf(check, nullptr);
  ASSIGN_OR_RETURN(const int finding, ChosenFinding(arguments, check));
  return engine::WitnessesOf(check, &check.findings(finding));
}

absl::StatusOr<int> Replay(const OpenedCheck& opened, const std::vector<int>& runs,
                           const Arguments& arguments, const Context& context) {
  const v1::Check& check = opened.check();
  const client::ReplayOptions options{.root = arguments.Value(kTreeFlag.name),
                                      .here = arguments.flags.contains(kHereFlag.name),
                                      .variables = arguments.Values(kSendEnvFlag.name)};
  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const engine::Replayed replayed,
                   client::ReplayRuns(check, runs, options,
                                      ForAction(opened.connection(), context, interrupts)));
  std::string report =
      absl::StrCat(replayed.is_same ? "REPRODUCED   each run gave the same result as before"
                                    : "NOT_REPRODUCED   a run gave a different result than before",
                   "   (check ", check.id(), ")\n");
  for (const std::string& run : replayed.runs) client::AddRow(report, "witness", run);
  for (const std::string& change : replayed.changes) client::AddRow(report, "note", change);
  if (!replayed.is_same && replayed.changes.empty())
    client::AddRow(
        report, "note",
        "no input or tool is known to have changed: the cause may be out of Lockstep's control, "
        "or in the environment");
  context.out << client::Painted(report, context.color);
  return replayed.is_same ? 0 : 1;
}

absl::StatusOr<int> Debug(const v1::Check& check, int run, const Arguments& arguments,
                          const Context& context) {
  ASSIGN_OR_RETURN(const v1::CheckRequest request,
                   client::RequestToDebug(check, run, arguments.Value(kTreeFlag.name), context));
  context.err << "lockstep: run " << run << " of check " << check.id()
              << ", in its private view of the tree\n";
  const Interrupts interrupts(Interrupts::Role::kForeground);
  return engine::DebugRun(request, arguments.Value(kExecFlag.name));
}

absl::StatusOr<int> VerifyFix(const v1::Check& check, const Arguments& arguments,
                              const Context& context) {
  ASSIGN_OR_RETURN(const int chosen, ChosenFinding(arguments, check));
  const std::optional<int> finding =
      arguments.flags.contains(kFindingFlag.name) ? std::optional(chosen) : std::nullopt;
  client::CheckOptions flags;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, flags));
  ASSIGN_OR_RETURN(const client::CheckOptions options,
                   client::OptionsToVerify(check, flags, arguments.command,
                                           arguments.Value(kTreeFlag.name), context));
  const Interrupts interrupts;
  const auto open =
      arguments.flags.contains(kHereFlag.name) ? Connection::OpenOwn : Connection::Open;
  ASSIGN_OR_RETURN(const Connection connection,
                   open(arguments, context, server::Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(
      const client::Verification verification,
      client::VerifyFix(check, finding, options, ForAction(&connection, context, interrupts)));
  const auto& [again, presences, is_fixed] = verification;
  std::string report =
      absl::StrCat(is_fixed ? "FIXED" : "NOT_FIXED", "   by the witnesses of check ", check.id(),
                   " and fresh seeds\n");
  for (int index = 0; index < check.findings_size(); ++index) {
    // Indexed by findings::Presence.
    constexpr std::string_view kLabels[] = {"stays", "went", "unclear", "unbuilt"};
    client::AddRow(report, kLabels[static_cast<size_t>(presences[index])],
                   client::Headline(check.findings(index)));
  }
  context.out << client::Painted(
      absl::StrCat(report, "\n", client::TextReport(again, client::Occasion::kJustRan)),
      context.color);
  return is_fixed ? 0 : 1;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  const bool verifies = arguments.flags.contains(kVerifyFlag.name);
  if (verifies &&
      (arguments.flags.contains(kExecFlag.name) || arguments.flags.contains(kRunFlag.name)))
    return absl::InvalidArgumentError("--verify-fix takes neither --run nor --exec");
  if (!verifies && arguments.command)
    return absl::InvalidArgumentError("only --verify-fix takes another command");
  if (!verifies && arguments.flags.contains(kAllowGapFlag.name))
    return absl::InvalidArgumentError("--allow-gap goes with --verify-fix");
  ASSIGN_OR_RETURN(const OpenedCheck opened, OpenedCheck::Open(arguments, context));
  const v1::Check& check = opened.check();
  RETURN_IF_ERROR(client::ValidateReplay(check));
  if (verifies) return VerifyFix(check, arguments, context);
  ASSIGN_OR_RETURN(const std::vector<int> runs, ChosenRuns(arguments, check));
  return arguments.flags.contains(kExecFlag.name) ? Debug(check, runs[0], arguments, context)
                                                  : Replay(opened, runs, arguments, context);
}

}  // namespace

Command ReplayCommand() {
  return {.name = "replay",
          .summary =
              "Repeat the two runs that show a finding (its witnesses), debug one, or verify a fix",
          .operand = "ID [-- COMMAND...]",
          .takes_command = true,
          .flags = {kFindingFlag, kRunFlag, kExecFlag, kVerifyFlag, kAllowGapFlag, kSendEnvFlag,
                    kTreeFlag, kHereFlag, kFromFileFlag, kDatabaseFlag, kServerFlag},
          .examples =
              "  lockstep replay last\n  lockstep replay 12 --run 1 --exec gdb\n  lockstep replay "
              "12 --verify-fix\n"
              "  lockstep replay 12 --verify-fix -- nvcc -objtemp -c a.cu\n\n"
              "Exit code: 0 if it was reproduced, or is fixed; 1 if not; 2 for an error.\nWith "
              "--exec it is that command's.\n",
          .run = Run};
}

}  // namespace lockstep::cli
