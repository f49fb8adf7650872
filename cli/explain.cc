
#include "client/actions/explain.h"

#include "base/status_macros.h"
#include "cli/checking.h"
#include "cli/interrupts.h"

namespace lockstep::cli {
namespace {

absl::StatusOr<v1::Check> Submit(const Arguments& arguments, const Context& context,
                                 client::CheckOptions options) {
  // Declared before the connection, so that signals are still caught while that cleans up.
  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  if (connection.is_remote()) Interrupts::NothingToCleanUp();
  ASSIGN_OR_RETURN(const v1::Check check, connection.NamedCheck(arguments));
  return client::ExplainStoredCheck(check, std::move(options),
                                    ForAction(&connection, context, interrupts));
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
