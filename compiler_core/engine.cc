// The engine's entry points. Every request and every result passes through here, so this is where
// the secrets of a stored request are put back, and where they are masked in what comes out.

#include "compiler_core/engine.h"

#include <algorithm>

#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/binary/difference.h"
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

v1::Check Refused(v1::Check check, const absl::Status& reason) {
  check.set_verdict(v1::Check::ERROR);
  check.set_summary(ValidUtf8(reason.message()));
  return check;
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
  if (!whole.ok()) return Refused(StoredOutline(request), whole.status());
  MaskingSink masking(*whole, sink);
  v1::Check check = HasTargets(*whole) ? CheckTargets(*whole, masking, cancelled)
                                       : CheckOnce(*whole, masking, cancelled);
  PrepareForStorage(*whole, check);
  return check;
}

v1::Check ExplainCheck(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled) {
  if (std::ranges::none_of(check.findings(), &v1::Finding::pending)) return check;
  const absl::StatusOr<v1::CheckRequest> whole = WithSecrets(request);
  if (!whole.ok()) return Refused(check, whole.status());
  const Secrets secrets = SecretsOf(*whole);
  // The name of a unit may hold a secret. One that the command only printed need not be known.
  v1::Check result = check;
  RestoreSecrets(secrets, result).IgnoreError();
  MaskingSink masking(*whole, sink);
  result = (HasTargets(*whole) ? ExplainTargets : ExplainOnce)(result, *whole, masking, cancelled);
  MaskSecrets(secrets, result);
  return result;
}

std::vector<std::string_view> VaryWords() { return DimensionWords(); }

std::string UnifiedDiff(std::string_view first, std::string_view second,
                        const std::string& first_label, const std::string& second_label) {
  return binary::DescribeDifference(first, second, {first_label, second_label}).diff;
}

std::string OutputDigest(std::string_view content) { return DigestContent(content).Hex().data(); }

}  // namespace lockstep::engine
