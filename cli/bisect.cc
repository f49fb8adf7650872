#include "cli/bisect.h"

#include "base/status_macros.h"
#include "base/text.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"
#include "client/actions/bisect.h"
#include "client/actions/stored_check.h"
#include "client/report/wording.h"

namespace lockstep::cli {
namespace {

// The exit code that makes `git bisect run` skip a commit.
constexpr int kSkip = 125;

int Skip(std::string_view reason, const Context& context) {
  context.err << "lockstep: skipping this commit: " + client::OneLine(reason) + "\n";
  return kSkip;
}

absl::StatusOr<int> RunStep(const std::optional<absl::StatusOr<client::CheckOptions>>& given,
                            const Arguments& arguments, const Context& context) {
  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const int64_t id, ParseCheckId(arguments.Value(kBisectFlag.name)));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(const v1::Check sought, client::SoughtCheck(*connection.client, id));
  ASSIGN_OR_RETURN(const int finding, ChosenFinding(arguments, sought));
  if (given && !given->ok()) return Skip(given->status().message(), context);
  ASSIGN_OR_RETURN(client::CheckOptions options,
                   client::BisectionOptions(sought, given ? std::optional(**given) : std::nullopt,
                                            arguments.Value(kTreeFlag.name), context));
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  RETURN_IF_ERROR(client::KeepPlacement(sought, connection.is_remote(), options.request));
  client::SupplySecrets(sought, connection.client.get(), options);
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));

  const client::ActionContext action = ForAction(&connection, context, interrupts);
  ASSIGN_OR_RETURN(const std::string obstacle,
                   client::WhyCommitCannotBeChecked(options.request, action));
  if (!obstacle.empty()) return Skip(obstacle, context);
  ASSIGN_OR_RETURN(const v1::Check check, client::PerformCheck(options, action));
  if (interrupts.raised()) return absl::CancelledError("the check was interrupted");
  RETURN_IF_ERROR(Conclude(check, options, destinations, context).status());
  const absl::StatusOr<bool> is_bad =
      client::CommitHasFinding(sought, finding, check, options.request.directory());
  if (!is_bad.ok()) return Skip(is_bad.status().message(), context);
  context.err << (*is_bad ? "lockstep: this commit has the finding: "
                          : "lockstep: this commit does not have the finding: ") +
                     client::Headline(sought.findings(finding)) + "\n";
  return *is_bad ? 1 : 0;
}

}  // namespace

int Bisect(const std::optional<absl::StatusOr<client::CheckOptions>>& given,
           const Arguments& arguments, const Context& context) {
  const absl::StatusOr<int> exit_code = RunStep(given, arguments, context);
  if (!exit_code.ok()) context.err << "lockstep: " + Printable(exit_code.status().message()) + "\n";
  return exit_code.value_or(kAbortBisection);
}

}  // namespace lockstep::cli
