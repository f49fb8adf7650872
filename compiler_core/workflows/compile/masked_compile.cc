#include <algorithm>

#include "compiler_core/engine.h"
#include "compiler_core/workflows/common/masking_sink.h"
#include "compiler_core/workflows/compile/compile.h"

namespace lockstep::engine {
namespace {

constexpr char kHoldsSecret[] = "what it wrote or printed holds a secret, which is not stored";

bool HasMaskedContent(const v1::CompileResult& result, MaskingSink& sink) {
  const auto is_masked = [&](const v1::File& file) {
    return std::ranges::any_of(file.chunks(), [&](const auto& id) { return sink.HasMasked(id); });
  };
  return is_masked(result.standard_output()) || is_masked(result.standard_error()) ||
         std::ranges::any_of(result.artifacts(), is_masked);
}

}  // namespace

absl::StatusOr<Compiled> CompileWithoutSecrets(const v1::CompileRequest& request, CheckSink& sink,
                                               const std::atomic<bool>& cancelled) {
  v1::CheckRequest sources;
  *sources.mutable_command() = request.command();
  *sources.mutable_environment() = request.unkeyed_environment();
  sources.mutable_environment()->MergeFrom(request.environment());
  MaskingSink masking(sources, sink);
  absl::StatusOr<Compiled> compiled =
      Compile(request, request.compiler().empty() ? sink : masking, cancelled);
  const Secrets secrets = *masking.secrets();
  if (!compiled.ok())
    return absl::Status(compiled.status().code(), secrets.Mask(compiled.status().message()));
  if (compiled->check) {
    MaskSecrets(secrets, *compiled->check);
    if (request.has_standard_input())
      compiled->check->mutable_request()->set_standard_input_withheld(true);
  }
  // The rest of the result names files for the client, and has to stay exact.
  v1::CompileResult& result = compiled->result;
  result.set_summary(secrets.MaskProse(result.summary()));
  for (v1::Gap& gap : *result.mutable_gaps()) MaskSecrets(secrets, gap);
  if (HasMaskedContent(result, masking)) result.set_not_replayable(kHoldsSecret);
  if (HasMaskedContent(result, masking) || secrets.MaskFile(result.SerializeAsString()))
    result.set_uncacheable(kHoldsSecret);
  return compiled;
}

}  // namespace lockstep::engine
