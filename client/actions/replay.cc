#include "client/actions/replay.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/actions/check.h"
#include "client/actions/input.h"
#include "client/actions/stored_check.h"
#include "client/transport/git.h"
#include "client/transport/variables.h"
#include "proto/masking.h"

namespace lockstep::client {
namespace {

// The new runs get the caller's standard input only if the original runs had one.
absl::StatusOr<v1::Check> Repeat(
    const v1::CheckRequest& request, const ActionContext& context,
    absl::FunctionRef<absl::StatusOr<v1::Check>(const v1::CheckRequest&)> perform) {
  return request.standard_input_withheld() ? PerformWithInput(request, context, perform)
                                           : perform(request);
}

// Uploads nothing, because the server still has the tree as it was during the check.
absl::StatusOr<v1::Check> RunOnServer(const v1::Check& check, const std::vector<int>& runs,
                                      const std::vector<std::string>& variables,
                                      const ActionContext& context) {
  context.on_handover();
  CheckOptions options{.request = engine::RequestAgain(check, check.root()),
                       .variables = variables};
  v1::CheckRequest& request = options.request;
  engine::RepeatOnly(check, runs, request);
  *request.mutable_tree() = check.request().tree();
  *request.mutable_needs() = check.request().needs();
  *request.mutable_origin() = check.request().origin();
  request.set_repeated_check(check.id());
  request.mutable_environment()->Assign(context.caller.environment.begin(),
                                        context.caller.environment.end());
  SupplySecrets(check, context.client, options);
  KeepTravellingVariables(options.variables, request);
  const auto perform = [&](const v1::CheckRequest& attempt) -> absl::StatusOr<v1::Check> {
    v1::SubmitCheckRequest submission;
    *submission.mutable_request() = attempt;
    ASSIGN_OR_RETURN(const v1::CheckId id, context.client->server().Call(
                                               &v1::CheckService::Stub::SubmitCheck, submission));
    return context.client->WatchCheck(id.id(), ProgressShower(context.caller), context.interrupted);
  };
  return Repeat(request, context, perform);
}

// Calls the engine directly, so the runs are not stored.
absl::StatusOr<v1::Check> RunHere(const v1::Check& check, const std::vector<int>& runs,
                                  const std::string& root, ActionContext context) {
  context.is_remote = false;
  ASSIGN_OR_RETURN(v1::CheckRequest request, RequestHere(check, root, context.caller));
  engine::RepeatOnly(check, runs, request);
  CompleteOrigin(request.directory(), context.caller.environment, *request.mutable_origin());
  return Repeat(request, context, [&](const v1::CheckRequest& attempt) {
    engine::ProgressSink sink(ProgressShower(context.caller));
    return context.run(attempt, sink, context.interrupted);
  });
}

}  // namespace

absl::Status ValidateReplay(const v1::Check& check) {
  if (check.runs().empty())
    return absl::FailedPreconditionError(
        absl::StrCat("check ", check.id(), " has no run to repeat"));
  if (check.verdict() == v1::Check::NOTHING_COMPARED)
    return absl::FailedPreconditionError(
        absl::StrCat("check ", check.id(), " compared nothing, so there is nothing to reproduce"));
  return absl::OkStatus();
}

absl::StatusOr<engine::Replayed> ReplayRuns(const v1::Check& check, const std::vector<int>& runs,
                                            const ReplayOptions& options,
                                            const ActionContext& context) {
  const bool is_here = !context.is_remote || check.imported() || check.request().tree().empty() ||
                       options.here || !options.root.empty();
  ASSIGN_OR_RETURN(const v1::Check again,
                   is_here ? RunHere(check, runs, options.root, context)
                           : RunOnServer(check, runs, options.variables, context));
  if (again.verdict() == v1::Check::ERROR &&
      (again.runs_size() < std::ssize(runs) || context.interrupted))
    return absl::AbortedError(again.summary());
  return engine::JudgeReplay(check, runs, again, is_here);
}

absl::StatusOr<v1::CheckRequest> RequestToDebug(const v1::Check& check, int run,
                                                const std::string& root, const Caller& caller) {
  ASSIGN_OR_RETURN(v1::CheckRequest request, RequestHere(check, root, caller));
  engine::RepeatOnly(check, {run}, request);
  request.clear_timeout_ms();
  request.clear_standard_input_withheld();
  RETURN_IF_ERROR(RestoreSecrets(SecretsOf(request), request));
  return request;
}

}  // namespace lockstep::client
