#include "cli/bisect.h"

#include <algorithm>
#include <filesystem>

#include "base/status_macros.h"
#include "base/text.h"
#include "ci/judgement.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"
#include "client/report/wording.h"
#include "compiler_core/engine.h"

namespace lockstep::cli {
namespace {

// As git reads it.
constexpr int kSkip = 125;

// The commit is to meet the conditions that showed the finding.
absl::StatusOr<client::CheckOptions> OptionsFor(const v1::Check& sought,
                                                std::optional<client::CheckOptions> given,
                                                const Arguments& arguments,
                                                const Context& context) {
  client::CheckOptions options = given.value_or(client::CheckOptions());
  v1::CheckRequest& request = options.request;
  if (!given) {
    ASSIGN_OR_RETURN(request, RequestHere(sought, arguments, context));
    request.clear_environment();
  } else if (request.suite().empty()) {
    // Only the command is new.
    request = engine::RequestAgain(sought, sought.root());
    *request.mutable_command() = given->request.command();
    request.set_source(given->request.source());
    request.set_directory(context.directory);
    request.clear_root();
    request.clear_suite();
  }
  client::AlsoAllowGaps(sought.request(), request);
  request.set_seed(sought.seed());
  request.set_vary(sought.request().vary());
  *request.mutable_targets() = sought.request().targets();
  request.set_runs(std::max(sought.runs_size() / std::max(sought.targets_size(), 1), 2));
  request.set_no_explain(sought.request().no_explain() &&
                         std::ranges::any_of(sought.findings(), &v1::Finding::pending));
  request.set_repeated_check(sought.id());
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  return options;
}

int Skip(const absl::Status& reason, const Context& context) {
  context.err << "lockstep: skipping this commit: " + client::OneLine(reason.message()) + "\n";
  return kSkip;
}

absl::StatusOr<int> Judge(const std::optional<absl::StatusOr<client::CheckOptions>>& given,
                          const Arguments& arguments, const Context& context) {
  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const int64_t id, ParseCheckId(arguments.Value(kBisectFlag.name)));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(v1::Check sought, connection.client->GetCheck(id));
  // Each step becomes the last check.
  if (id == 0 && sought.request().repeated_check() != 0 && !sought.imported()) {
    ASSIGN_OR_RETURN(sought, connection.client->GetCheck(sought.request().repeated_check()));
  }
  ASSIGN_OR_RETURN(const int finding, ChosenFinding(arguments, sought));
  if (given && !given->ok()) return Skip(given->status(), context);
  ASSIGN_OR_RETURN(
      client::CheckOptions options,
      OptionsFor(sought, given ? std::optional(**given) : std::nullopt, arguments, context));
  RETURN_IF_ERROR(KeepPlacement(sought, connection, options.request));
  SupplySecrets(sought, &connection, options);
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));
  std::error_code error;
  if (!options.request.root().empty() &&
      !std::filesystem::is_directory(options.request.root(), error))
    return absl::InvalidArgumentError("there is no folder " + options.request.root());
  // The script or the folder may not be there yet.
  if (const absl::Status refusal = context.engine.validate(options.request);
      !refusal.ok() && !connection.is_remote())
    return Skip(refusal, context);
  ASSIGN_OR_RETURN(const v1::Check check,
                   PerformCheck(connection, options, context, interrupts.raised()));
  if (interrupts.raised()) return absl::CancelledError("the check was interrupted");
  RETURN_IF_ERROR(Conclude(check, options, destinations, context).status());
  const ci::Presence presence = ci::LookFor(sought, finding, check);
  if (presence == ci::Presence::kCannotTell)
    return Skip(absl::UnknownError("the check does not tell whether it has the finding"), context);
  const auto lies_in_tree = [&](const std::string& output) {
    return std::filesystem::exists(AbsolutePath(output, options.request.directory()), error);
  };
  if (presence == ci::Presence::kNotBuilt &&
      std::ranges::any_of(sought.findings(finding).outputs(), lies_in_tree))
    return Skip(
        absl::UnknownError("the finding's output was not built again: start from a clean tree"),
        context);
  const bool is_bad = presence == ci::Presence::kThere;
  context.err << (is_bad ? "lockstep: this commit has the finding: "
                         : "lockstep: this commit does not have the finding: ") +
                     client::Headline(sought.findings(finding)) + "\n";
  return is_bad ? 1 : 0;
}

}  // namespace

int Bisect(const std::optional<absl::StatusOr<client::CheckOptions>>& given,
           const Arguments& arguments, const Context& context) {
  const absl::StatusOr<int> exit_code = Judge(given, arguments, context);
  if (!exit_code.ok()) context.err << "lockstep: " + Printable(exit_code.status().message()) + "\n";
  return exit_code.value_or(kAbortBisection);
}

}  // namespace lockstep::cli
