#pragma once

// Running a new check, and handing on its results.

#include <functional>
#include <string>

#include "client/actions/context.h"
#include "client/options/check_options.h"

namespace lockstep::client {

// Runs a check to its end. The service in this process works on the user's own files, and a
// separate server works on an uploaded copy.
absl::StatusOr<v1::Check> PerformCheck(const CheckOptions& options, const ActionContext& context);

// Uploads the tree, and has the server queue the check. Returns the check's id without waiting.
absl::StatusOr<int64_t> SubmitCheck(const CheckOptions& options, const ActionContext& context);

// Copies a stored check and its blobs to another service. Returns its id there.
absl::StatusOr<int64_t> CopyCheck(const v1::Check& check, const Client& from, const Client& to);

// Writes the check's outputs into `options.save`. The service stores outputs with their secrets
// masked, so this puts the secrets back, and fails unless each file then has its recorded digest.
absl::Status SaveUnmaskedOutputs(v1::Check check, const Client& client,
                                 const CheckOptions& options);

// Returns a check with the verdict ERROR, for a request that gave no result. Writing its reports
// replaces those of an earlier check, which could otherwise be taken for this one's.
v1::Check RefusedCheck(const v1::CheckRequest& request, const absl::Status& reason);

// Returns a callback that shows progress on the caller's standard error. `activity`, if given,
// replaces the name of the phase, as "reducing" does.
std::function<void(const v1::Progress&)> ProgressShower(const Caller& caller,
                                                        std::string activity = "");

}  // namespace lockstep::client
