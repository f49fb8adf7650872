#include "client/actions/explain.h"

#include <algorithm>

#include "base/status_macros.h"
#include "client/actions/check.h"
#include "client/actions/input.h"
#include "client/actions/stored_check.h"
#include "client/transport/variables.h"

namespace lockstep::client {

absl::StatusOr<v1::Check> ExplainStoredCheck(const v1::Check& check, CheckOptions options,
                                             const ActionContext& context) {
  v1::ExplainCheckRequest request;
  request.set_id(check.id());
  request.set_jobs(options.request.jobs());
  request.set_budget_ms(options.request.budget_ms());
  options.request = check.request();
  options.request.mutable_environment()->Assign(context.caller.environment.begin(),
                                                context.caller.environment.end());
  SupplySecrets(check, context.client, options);
  // A server gets the whole environment only to run the caller's own command on its own files.
  if (context.is_remote &&
      (!check.request().tree().empty() || !context.client->server().token.empty()))
    KeepTravellingVariables(options.variables, options.request);
  if (std::ranges::any_of(check.findings(), &v1::Finding::pending))
    RETURN_IF_ERROR(GiveInputAgain(context, options.request));
  *request.mutable_environment() = options.request.environment();
  request.set_standard_input(options.request.standard_input());
  return context.client->ExplainCheck(request, ProgressShower(context.caller), context.interrupted);
}

}  // namespace lockstep::client
