
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ci/judgement.h"
#include "cli/checking.h"
#include "cli/input.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"
#include "client/options/suite.h"
#include "client/report/styled_text.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"
#include "client/transport/git.h"
#include "compiler_core/engine.h"
#include "proto/masking.h"

namespace lockstep::cli {
namespace {

constexpr Flag kRunFlag = {"run", "N", "Only this run, counting from 0"};
constexpr Flag kExecFlag = {"exec", "COMMAND",
                            "Start it, or the first witness, under this: gdb, lldb, 'strace -f'"};
constexpr Flag kVerifyFlag = {"verify-fix", "",
                              "Check the present tree with the witnesses and fresh seeds"};
constexpr Flag kAllowGapFlag = {"allow-gap", "KIND",
                                "With --verify-fix, accept this kind of gap too", true};
constexpr Flag kSendEnvFlag = {"send-env", "NAME", "Send this variable to a server too", true};
constexpr Flag kHereFlag = {"here", "", "Run on this machine, even what a server's worker ran"};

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

// The runs get the present standard input only if the check's runs had one.
absl::StatusOr<v1::Check> Repeat(
    const v1::CheckRequest& request, bool is_remote, const Context& context,
    const std::atomic<bool>& interrupted,
    absl::FunctionRef<absl::StatusOr<v1::Check>(const v1::CheckRequest&)> perform) {
  return request.standard_input_withheld()
             ? PerformWithInput(request, is_remote, context, interrupted, perform)
             : perform(request);
}

// The server still has the tree as it was.
absl::StatusOr<v1::Check> RunOnServer(const OpenedCheck& opened, const std::vector<int>& runs,
                                      const Arguments& arguments, const Context& context,
                                      const std::atomic<bool>& interrupted) {
  Interrupts::NothingToCleanUp();
  const v1::Check& check = opened.check();
  client::CheckOptions options{.request = engine::RequestAgain(check, check.root()),
                               .variables = arguments.Values(kSendEnvFlag.name)};
  v1::CheckRequest& request = options.request;
  engine::RepeatOnly(check, runs, request);
  *request.mutable_tree() = check.request().tree();
  *request.mutable_needs() = check.request().needs();
  *request.mutable_origin() = check.request().origin();
  request.set_repeated_check(check.id());
  request.mutable_environment()->Assign(context.environment.begin(), context.environment.end());
  const Connection& connection = *opened.connection();
  SupplySecrets(check, &connection, options);
  KeepTravellingVariables(options.variables, request);
  const auto perform = [&](const v1::CheckRequest& now) -> absl::StatusOr<v1::Check> {
    v1::SubmitCheckRequest submission;
    *submission.mutable_request() = now;
    ASSIGN_OR_RETURN(const v1::CheckId id,
                     connection.server().Call(&v1::CheckService::Stub::SubmitCheck, submission));
    return connection.client->WatchCheck(id.id(), ProgressShower(context), interrupted);
  };
  return Repeat(request, /*is_remote=*/true, context, interrupted, perform);
}

absl::StatusOr<v1::Check> RunHere(const v1::Check& check, const std::vector<int>& runs,
                                  const Arguments& arguments, const Context& context,
                                  const std::atomic<bool>& interrupted) {
  ASSIGN_OR_RETURN(v1::CheckRequest request, RequestHere(check, arguments, context));
  engine::RepeatOnly(check, runs, request);
  client::CompleteOrigin(request.directory(), context.environment, *request.mutable_origin());
  return Repeat(request, /*is_remote=*/false, context, interrupted,
                [&](const v1::CheckRequest& now) {
                  engine::ProgressSink sink(ProgressShower(context));
                  return context.engine.run(now, sink, interrupted);
                });
}

absl::StatusOr<int> Replay(const OpenedCheck& opened, const std::vector<int>& runs,
                           const Arguments& arguments, const Context& context) {
  const v1::Check& check = opened.check();
  const bool is_here = opened.connection() == nullptr || !opened.connection()->is_remote() ||
                       check.imported() || check.request().tree().empty() ||
                       arguments.flags.contains(kHereFlag.name) ||
                       arguments.flags.contains(kTreeFlag.name);
  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const v1::Check again,
                   is_here ? RunHere(check, runs, arguments, context, interrupts.raised())
                           : RunOnServer(opened, runs, arguments, context, interrupts.raised()));
  if (again.verdict() == v1::Check::ERROR &&
      (again.runs_size() < std::ssize(runs) || interrupts.raised()))
    return absl::AbortedError(again.summary());
  const engine::Replayed replayed = engine::JudgeReplay(check, runs, again, is_here);
  std::string report =
      absl::StrCat(replayed.is_same ? "REPRODUCED   each run gave what it gave before"
                                    : "NOT_REPRODUCED   a run gave something else",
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
  ASSIGN_OR_RETURN(v1::CheckRequest request, RequestHere(check, arguments, context));
  engine::RepeatOnly(check, {run}, request);
  request.clear_timeout_ms();
  request.clear_standard_input_withheld();
  RETURN_IF_ERROR(RestoreSecrets(SecretsOf(request), request));
  context.err << "lockstep: run " << run << " of check " << check.id()
              << ", in its private view of the tree\n";
  const Interrupts interrupts(Interrupts::Role::kForeground);
  return engine::DebugRun(request, arguments.Value(kExecFlag.name));
}

absl::StatusOr<client::CheckOptions> OptionsToVerify(const v1::Check& check,
                                                     const Arguments& arguments,
                                                     const Context& context) {
  client::CheckOptions options;
  ASSIGN_OR_RETURN(v1::CheckRequest request, RequestHere(check, arguments, context));
  // The fix may be in the suite.
  if (const auto suite = client::LoadSuite(check.suite(), request.directory());
      !check.suite().empty() && suite.ok()) {
    options.inputs = suite->inputs;
    options.variables = suite->variables;
    *request.mutable_command() = suite->request.command();
    request.mutable_fixed_environment()->MergeFrom(suite->request.fixed_environment());
    client::AlsoAllowGaps(suite->request, request);
  }
  client::CheckOptions flags;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, flags));
  client::AlsoAllowGaps(flags.request, request);
  options.variables.insert(options.variables.end(), flags.variables.begin(), flags.variables.end());
  if (arguments.command) {
    request.mutable_command()->Assign(arguments.command->begin(), arguments.command->end());
    request.clear_source();
    request.clear_suite();
  }
  std::set<int> runs;
  for (const v1::Finding& finding : check.findings()) {
    for (const int run : engine::WitnessesOf(check, &finding)) runs.insert(run);
  }
  engine::RepeatFirst(check, {runs.begin(), runs.end()}, request);
  options.request = std::move(request);
  return options;
}

absl::StatusOr<int> VerifyFix(const v1::Check& check, const Arguments& arguments,
                              const Context& context) {
  ASSIGN_OR_RETURN(const int chosen, ChosenFinding(arguments, check));
  ASSIGN_OR_RETURN(client::CheckOptions options, OptionsToVerify(check, arguments, context));
  const Interrupts interrupts;
  const auto open =
      arguments.flags.contains(kHereFlag.name) ? Connection::OpenOwn : Connection::Open;
  ASSIGN_OR_RETURN(const Connection connection,
                   open(arguments, context, server::Store::IfMissing::kCreate));
  SupplySecrets(check, &connection, options);
  RETURN_IF_ERROR(KeepPlacement(check, connection, options.request));
  ASSIGN_OR_RETURN(const v1::Check again,
                   PerformCheck(connection, options, context, interrupts.raised()));
  if (again.verdict() == v1::Check::ERROR && interrupts.raised())
    return absl::AbortedError(again.summary());
  const bool is_fixed =
      ci::LookFor(check, chosen, again) == ci::Presence::kGone &&
      (arguments.flags.contains(kFindingFlag.name) || again.verdict() == v1::Check::DETERMINISTIC);
  std::string report =
      absl::StrCat(is_fixed ? "FIXED" : "NOT_FIXED", "   by the witnesses of check ", check.id(),
                   " and fresh seeds\n");
  for (int index = 0; index < check.findings_size(); ++index) {
    constexpr std::string_view kLabels[] = {"stays", "went", "unclear", "unbuilt"};
    client::AddRow(report, kLabels[static_cast<size_t>(ci::LookFor(check, index, again))],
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
  if (check.runs().empty())
    return absl::FailedPreconditionError(
        absl::StrCat("check ", check.id(), " has no run to repeat"));
  if (check.verdict() == v1::Check::NOTHING_COMPARED)
    return absl::FailedPreconditionError(
        absl::StrCat("check ", check.id(), " compared nothing, so there is nothing to see again"));
  if (verifies) return VerifyFix(check, arguments, context);
  ASSIGN_OR_RETURN(const std::vector<int> runs, ChosenRuns(arguments, check));
  return arguments.flags.contains(kExecFlag.name) ? Debug(check, runs[0], arguments, context)
                                                  : Replay(opened, runs, arguments, context);
}

}  // namespace

Command ReplayCommand() {
  return {.name = "replay",
          .summary = "Repeat a finding's two witness runs, debug one, or verify a fix",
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
