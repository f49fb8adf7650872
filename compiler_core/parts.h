#pragma once

// A check whose runs, tests or hosts are several workers' work. Each part is a check of its own.

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/check.h"
#include "compiler_core/compare/checks.h"

namespace lockstep {

// The request itself, if it asks for no parts. It must have a seed.
absl::StatusOr<std::vector<v1::CheckRequest>> SplitIntoParts(const v1::CheckRequest& request);

// `parts` are in the order of their requests, and each names its worker.
absl::StatusOr<v1::Check> MergeParts(const v1::CheckRequest& request,
                                     std::span<const v1::Check> parts, BlobReader blobs,
                                     CheckSink& sink);

}  // namespace lockstep
