#pragma once

// What differs between targets that should not. Their binaries always differ, which is no finding.

#include <span>
#include <vector>

#include "compiler_core/workflows/targets/product.h"

namespace lockstep::engine {

struct TargetResult {
  const std::string& name() const { return request.targets(0); }

  v1::CheckRequest request;
  v1::Check check;
  Product product;
  // The number of runs that the targets before it have.
  int first_run = 0;
};

std::vector<v1::Fork> FindForks(std::span<const TargetResult> results);

// Findings of the kind TARGETS_DIFFER. An error if a stage that should be the same never ran.
absl::StatusOr<std::vector<v1::Finding>> FindMismatches(std::span<const TargetResult> results);

// A finding about two targets that both have a product.
v1::Finding FindingAcross(const TargetResult& first, const TargetResult& second,
                          std::string_view unit, std::string_view stage);

}  // namespace lockstep::engine
