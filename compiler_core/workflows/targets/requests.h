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

// A request with a command for each target; or without targets, the request itself.
absl::StatusOr<std::vector<v1::CheckRequest>> SplitByTarget(const v1::CheckRequest& request);

// False if `only_for` keeps the unit or kernel to other targets.
bool IsMeantFor(const v1::CheckRequest& request, std::string_view name, const std::string& target);

bool MatchesName(const std::string& glob, std::string_view name);

}  // namespace lockstep::engine
