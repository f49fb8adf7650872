#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/cause/causes.h"
#include "compiler_core/explain/stage/origins.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

struct Diagnosis {
  Finding finding;
  // For each of the finding's sites, the request that flips it in a pinned job.
  std::vector<RunRequest> flips;
};

// Finds the source lines, the stage and the remedy for one origin of the cause's two runs.
// `all_causes` are those of the watched job. Lines that have further causes get a diagnosis of
// their own, so there may be several.
absl::StatusOr<std::vector<Diagnosis>> Diagnose(Lab& lab, const WatchedJob& watched,
                                                const Cause& cause,
                                                std::span<const Cause> all_causes,
                                                const Origin& origin, std::array<int, 2> witnesses,
                                                const std::string& directory);

// The same for a cause that decides whether the watched job succeeds.
absl::StatusOr<std::vector<Diagnosis>> DiagnoseFailure(Lab& lab, const WatchedJob& watched,
                                                       const Cause& cause,
                                                       std::span<const Cause> all_causes,
                                                       std::array<int, 2> witnesses,
                                                       const std::string& directory);

}  // namespace lockstep::engine::explain
