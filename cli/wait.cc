#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "cli/checking.h"
#include "client/report/text_report.h"

namespace lockstep::cli {
namespace {

// No signal handler is installed, so an interrupt ends this process and leaves the check running.
absl::StatusOr<v1::Check> Await(const Connection& connection, int64_t id, const Context& context) {
  const std::atomic<bool> never = false;
  return connection.client->WatchCheck(id, client::ProgressShower(context), never);
}

absl::StatusOr<int> Wait(const Arguments& arguments, const Context& context) {
  client::CheckOptions options;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Check named, connection.NamedCheck(arguments));
  ASSIGN_OR_RETURN(const v1::Check check, Await(connection, named.id(), context));
  return Conclude(check, options, destinations, context);
}

absl::StatusOr<int> Cancel(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Check named, connection.NamedCheck(arguments));
  const absl::Status cancelled = connection.client->CancelCheck(named.id());
  if (absl::IsNotFound(cancelled) && named.verdict() != v1::Check::VERDICT_UNSPECIFIED)
    return absl::FailedPreconditionError(absl::StrCat("check ", named.id(), " has already ended"));
  RETURN_IF_ERROR(cancelled);
  const std::atomic<bool> never = false;
  ASSIGN_OR_RETURN(const v1::Check check,
                   connection.client->WatchCheck(named.id(), [](const v1::Progress&) {}, never));
  context.out << client::VerdictLine(check);
  return 0;
}

}  // namespace

Command WaitCommand() {
  return {
      .name = "wait",
      .summary = "Wait for a running check, and report as 'check' would have",
      .operand = "ID",
      .flags = CheckFlags({"json", "junit", "sarif", "markdown"}),
      .examples =
          "  id=$(lockstep check --detach kernels)\n  lockstep wait $id\n\nThe exit code is that "
          "of the check.\n",
      .run = Wait,
  };
}

Command CancelCommand() {
  return {
      .name = "cancel",
      .summary = "End a check that a server is running or has queued",
      .operand = "ID",
      .flags = {kDatabaseFlag, kServerFlag},
      .examples = "  lockstep cancel 12\n",
      .run = Cancel,
  };
}

}  // namespace lockstep::cli
