#pragma once

// Decides when the user's standard input goes to a check. client/transport/standard_input.h
// explains why it is not simply read.

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/actions/context.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Copies the input into the request if that is possible without waiting for it or consuming it.
// Otherwise marks the input as withheld. If there is no input, the request is left as it is, so a
// stored request whose runs had an input stays marked as withheld.
void OfferInput(const Caller& caller, v1::CheckRequest& request);

// Calls `perform` after OfferInput. If the command turns out to read an input that was withheld,
// reads the input to its end and calls `perform` again.
absl::StatusOr<v1::Check> PerformWithInput(
    v1::CheckRequest request, const ActionContext& context,
    absl::FunctionRef<absl::StatusOr<v1::Check>(const v1::CheckRequest&)> perform);

// Reads the input to its end if the stored check's runs had one. This is for work that cannot
// simply start over when a run asks for the input, such as explaining and reducing.
absl::Status GiveInputAgain(const ActionContext& context, v1::CheckRequest& request);

}  // namespace lockstep::client
