#pragma once

// When a command gives the user's standard input to a check. client/transport/standard_input.h says
// why it does not simply read it.

#include <atomic>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/context.h"
#include "proto/check.pb.h"

namespace lockstep::cli {

// Puts the input into the request if it can be had without waiting or consuming it, and otherwise
// marks it as withheld. A stored request that had an input keeps that mark if there is none now.
void OfferInput(const Context& context, v1::CheckRequest& request);

// Calls `perform` with the input on offer, and if the command turns out to read an input that was
// withheld, once more with all of it.
absl::StatusOr<v1::Check> PerformWithInput(
    v1::CheckRequest request, bool is_remote, const Context& context,
    const std::atomic<bool>& interrupted,
    absl::FunctionRef<absl::StatusOr<v1::Check>(const v1::CheckRequest&)> perform);

// For work on a stored check that cannot start over: reads the input if that check had one.
absl::Status GiveInputAgain(bool is_remote, const Context& context,
                            const std::atomic<bool>& interrupted, v1::CheckRequest& request);

}  // namespace lockstep::cli
