#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

inline bool HasTargets(const v1::CheckRequest& request) {
  return !request.targets().empty() || !request.source().empty();
}

// Returns a request for each target, in which "{target}" is filled in and a source is replaced by
// its built-in pipeline. A request without targets is returned as it is.
absl::StatusOr<std::vector<v1::CheckRequest>> SplitByTarget(const v1::CheckRequest& request);

// Returns false if `only_for` restricts the unit or kernel to other targets.
bool IsMeantFor(const v1::CheckRequest& request, std::string_view name, const std::string& target);

bool MatchesName(const std::string& glob, std::string_view name);

}  // namespace lockstep::engine
