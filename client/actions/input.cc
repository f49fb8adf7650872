#include "client/actions/input.h"

#include <algorithm>

#include "base/status_macros.h"
#include "client/transport/standard_input.h"
#include "proto/masking.h"

namespace lockstep::client {
namespace {

// More than this is not worth sending before a run has asked for it.
constexpr size_t kLargestOffer = size_t{1} << 20;
// A request to a server may hold at most 16 MiB in all.
constexpr size_t kLargestRemoteInput = size_t{12} << 20;
constexpr size_t kLargestLocalInput = size_t{128} << 20;

// Each part of a check that is spread over workers carries a copy of the input.
size_t PartsOf(const v1::CheckRequest& request) {
  return std::max({request.workers(), request.split_tests(), request.hosts(), 1U});
}

absl::Status ReadWholeInput(const ActionContext& context, v1::CheckRequest& request) {
  const size_t most =
      context.is_remote ? kLargestRemoteInput / PartsOf(request) : kLargestLocalInput;
  std::optional<std::string> input = PeekInput(context.caller.input, most);
  if (!input) {
    context.caller.err << "lockstep: reading standard input to its end, for every run\n";
    const uint64_t limit = request.timeout_ms() != 0 ? request.timeout_ms() : request.budget_ms();
    ASSIGN_OR_RETURN(input,
                     ReadInput(context.caller.input, most,
                               limit != 0 ? absl::Milliseconds(limit) : absl::InfiniteDuration(),
                               context.interrupted));
  }
  request.set_standard_input(*std::move(input));
  request.clear_standard_input_withheld();
  return absl::OkStatus();
}

}  // namespace

void OfferInput(const Caller& caller, v1::CheckRequest& request) {
  const std::optional<std::string> input =
      PeekInput(caller.input, kLargestOffer / PartsOf(request));
  if (input && input->empty()) return;
  request.set_standard_input(input.value_or(""));
  request.set_standard_input_withheld(!input);
}

absl::StatusOr<v1::Check> PerformWithInput(
    v1::CheckRequest request, const ActionContext& context,
    absl::FunctionRef<absl::StatusOr<v1::Check>(const v1::CheckRequest&)> perform) {
  const bool had_input = request.standard_input_withheld();
  OfferInput(context.caller, request);
  ASSIGN_OR_RETURN(v1::Check check, perform(request));
  if (!request.standard_input_withheld() || !LacksStandardInput(check)) return check;
  RETURN_IF_ERROR(ReadWholeInput(context, request));
  if (had_input && request.standard_input().empty())
    return absl::FailedPreconditionError(
        "the command reads standard input, which was not stored with the check: give it again");
  return perform(request);
}

absl::Status GiveInputAgain(const ActionContext& context, v1::CheckRequest& request) {
  if (!request.standard_input_withheld()) return absl::OkStatus();
  RETURN_IF_ERROR(ReadWholeInput(context, request));
  if (request.standard_input().empty())
    context.caller.err
        << "lockstep: the check's standard input was not stored; if the command reads it, "
           "give it again\n";
  return absl::OkStatus();
}

}  // namespace lockstep::client
