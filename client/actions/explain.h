#pragma once

#include "client/actions/context.h"
#include "client/options/check_options.h"

namespace lockstep::client {

// Has the service look for the causes of the check's pending findings, in the caller's environment.
// Of `options`, only the jobs, the budget and the variables to send are used.
absl::StatusOr<v1::Check> ExplainStoredCheck(const v1::Check& check, CheckOptions options,
                                             const ActionContext& context);

}  // namespace lockstep::client
