#include <algorithm>

#include "base/status_macros.h"
#include "cli/checking.h"
#include "cli/input.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"

namespace lockstep::cli {
namespace {

absl::StatusOr<v1::Check> Submit(const Arguments& arguments, const Context& context,
                                 client::CheckOptions options) {
  const Interrupts interrupts;  // Outlasts the connection, whose end waits for the clean-up.
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  if (connection.is_remote()) Interrupts::NothingToCleanUp();
  ASSIGN_OR_RETURN(const v1::Check check, connection.NamedCheck(arguments));
  v1::ExplainCheckRequest request;
  request.set_id(check.id());
  request.set_jobs(options.request.jobs());
  request.set_budget_ms(options.request.budget_ms());
  options.request = check.request();
  options.request.mutable_environment()->Assign(context.environment.begin(),
                                                context.environment.end());
  SupplySecrets(check, &connection, options);
  // A server gets the whole environment only to run the caller's own command on its own files.
  if (connection.is_remote() &&
      (!check.request().tree().empty() || !connection.server().token.empty()))
    KeepTravellingVariables(options.variables, options.request);
  if (std::ranges::any_of(check.findings(), &v1::Finding::pending))
    RETURN_IF_ERROR(
        GiveInputAgain(connection.is_remote(), context, interrupts.raised(), options.request));
  *request.mutable_environment() = options.request.environment();
  request.set_standard_input(options.request.standard_input());
  return connection.client->ExplainCheck(request, ProgressShower(context), interrupts.raised());
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  client::CheckOptions options;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));
  ASSIGN_OR_RETURN(const v1::Check check, Submit(arguments, context, options));
  return Conclude(check, options, destinations, context);
}

}  // namespace

Command ExplainCommand() {
  return {
      .name = "explain",
      .summary = "Find the causes that a stored check had no time for, or was told to skip",
      .operand = "ID",
      .flags = CheckFlags({"jobs", "budget", "send-env", "json", "junit", "sarif"}),
      .examples =
          "  lockstep explain last\n  lockstep explain 12 --budget 20m\n\n"
          "It runs the check's command in the check's folder, with your present environment.\n"
          "The exit code is that of the check.\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
