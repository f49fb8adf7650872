#include "compiler_core/check.h"

#include "base/status_macros.h"
#include "compiler_core/checker.h"
#include "compiler_core/targets/requests.h"
#include "compiler_core/targets/targets.h"

namespace lockstep {

absl::Status ValidateRequest(const v1::CheckRequest& request) {
  ASSIGN_OR_RETURN(const std::vector<v1::CheckRequest> parts, SplitByTarget(request));
  for (const v1::CheckRequest& part : parts) RETURN_IF_ERROR(ReadRequest(part).status());
  return absl::OkStatus();
}

v1::Check RunCheck(const v1::CheckRequest& request, CheckSink& sink,
                   const std::atomic<bool>& cancelled) {
  return HasTargets(request) ? CheckTargets(request, sink, cancelled)
                             : CheckOnce(request, sink, cancelled);
}

v1::Check ExplainCheck(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled) {
  return (HasTargets(request) ? ExplainTargets : ExplainOnce)(check, request, sink, cancelled);
}

}  // namespace lockstep
