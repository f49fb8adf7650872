#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/workflows/common/request.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

inline bool HasTargets(const v1::CheckRequest& request) {
  return !request.targets().empty() || !request.source().empty();
}

// Returns a request for each target, in which "{target}" is filled in and a source is replaced by
// its built-in pipeline. A request without targets is returned as it is.
absl::StatusOr<std::vector<v1::CheckRequest>> SplitByTarget(const v1::CheckRequest& request);

}  // namespace lockstep::engine
