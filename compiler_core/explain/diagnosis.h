#pragma once

// Completes the finding for one origin, once its cause is known: asks stage/ for the pass, site/
// or loop/ for the source lines, and remedy/ for a cure.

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
  // For each of the finding's sites, the request that flips that site alone (see site/sites.h).
  std::vector<RunRequest> flips;
};

// `origin` is one origin of the difference between the cause's two runs, and `all_causes` are all
// that were found for `watched`. Lines that have further causes get a diagnosis of their own, so
// there may be several.
absl::StatusOr<std::vector<Diagnosis>> Diagnose(Lab& lab, const WatchedJob& watched,
                                                const Cause& cause,
                                                std::span<const Cause> all_causes,
                                                const Origin& origin, std::array<int, 2> witnesses,
                                                const std::string& directory);

// Like Diagnose, for a cause that decides whether the job succeeds.
absl::StatusOr<std::vector<Diagnosis>> DiagnoseFailure(Lab& lab, const WatchedJob& watched,
                                                       const Cause& cause,
                                                       std::span<const Cause> all_causes,
                                                       std::array<int, 2> witnesses,
                                                       const std::string& directory);

}  // namespace lockstep::engine::explain
