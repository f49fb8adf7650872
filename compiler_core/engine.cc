// The entry points for checking. A stored request has markers in place of its secrets, so these
// functions put the secrets back before a check, and mask them in all that the check gives out.

#include "compiler_core/engine.h"

#include <algorithm>

#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/binary/difference.h"
#include "compiler_core/judge/stored_checks.h"
#include "compiler_core/model/dimension.h"
#include "compiler_core/trace/content_digest.h"
#include "compiler_core/workflows/check/checker.h"
#include "compiler_core/workflows/common/masking_sink.h"
#include "compiler_core/workflows/targets/requests.h"
#include "compiler_core/workflows/targets/targets.h"

namespace lockstep::engine {
namespace {

absl::StatusOr<v1::CheckRequest> WithSecrets(v1::CheckRequest request) {
  RETURN_IF_ERROR(RestoreSecrets(SecretsOf(request), request));
  return request;
}

absl::Status Validate(const v1::CheckRequest& request) {
  ASSIGN_OR_RETURN(const std::vector<v1::CheckRequest> parts, SplitByTarget(request));
  for (const v1::CheckRequest& part : parts) RETURN_IF_ERROR(ReadRequest(part).status());
  return absl::OkStatus();
}

// The search gets what the check has left of its budget. If it fails, the check still stands.
void AddFix(const v1::CheckRequest& request, CheckSink& sink, const std::atomic<bool>& cancelled,
            v1::Check& check) {
  FixRequest search{check, request};
  search.again.set_root(check.root());
  search.again.set_seed(check.seed());
  *search.again.mutable_hidden() = check.request().hidden();
  if (const auto spent = static_cast<uint64_t>(1000 * check.seconds()); request.budget_ms() != 0)
    search.again.set_budget_ms(std::max(request.budget_ms(), spent + 1) - spent);
  absl::StatusOr<Fixed> fixed = sink.Decided(check).ok()
                                    ? FindFix(search, sink, cancelled)
                                    : absl::UnavailableError("the check could not be stored");
  if (fixed.ok()) {
    *check.mutable_fix() = std::move(fixed->report);
  } else {
    check.mutable_fix()->set_summary(ValidUtf8(fixed.status().message()));
  }
}

}  // namespace

absl::Status ValidateRequest(const v1::CheckRequest& request) {
  ASSIGN_OR_RETURN(const v1::CheckRequest whole, WithSecrets(request));
  const absl::Status status = Validate(whole);
  return status.ok() ? status
                     : absl::Status(status.code(), SecretsOf(whole).Mask(status.message()));
}

v1::Check RunCheck(const v1::CheckRequest& request, CheckSink& sink,
                   const std::atomic<bool>& cancelled) {
  const absl::StatusOr<v1::CheckRequest> whole = WithSecrets(request);
  if (!whole.ok()) return AsError(StoredOutline(request), whole.status());
  MaskingSink masking(*whole, sink);
  v1::Check check = HasTargets(*whole) ? CheckTargets(*whole, masking, cancelled)
                                       : CheckOnce(*whole, masking, cancelled);
  if (whole->fix() && check.verdict() == v1::Check::NONDETERMINISTIC)
    AddFix(*whole, masking, cancelled, check);
  masking.Mask(check);
  return check;
}

v1::Check ExplainCheck(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled) {
  if (std::ranges::none_of(check.findings(), &v1::Finding::pending)) return check;
  const absl::StatusOr<v1::CheckRequest> whole = WithSecrets(request);
  if (!whole.ok()) return AsError(check, whole.status());
  const Secrets secrets = SecretsOf(*whole);
  // Units are matched by name, and a name may hold a secret. Restoring can fail for a secret that
  // the command only printed, which the experiments do not need.
  v1::Check result = check;
  RestoreSecrets(secrets, result).IgnoreError();
  MaskingSink masking(*whole, sink);
  result = (HasTargets(*whole) ? ExplainTargets : ExplainOnce)(result, *whole, masking, cancelled);
  MaskSecrets(*masking.secrets(), result);
  return result;
}

std::vector<std::string_view> VaryWords() { return DimensionWords(); }

std::string UnifiedDiff(std::string_view first, std::string_view second,
                        const std::string& first_label, const std::string& second_label) {
  return binary::DescribeDifference(first, second, {first_label, second_label}).diff;
}

std::string OutputDigest(std::string_view content) { return DigestContent(content).Hex().data(); }

}  // namespace lockstep::engine
