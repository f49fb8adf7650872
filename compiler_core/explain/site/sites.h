#pragma once

// Finding the source lines at fault in a Python compiler or script. See docs/sites.md.

#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/cause/causes.h"

namespace lockstep::engine::explain {

// A line, with one of the dimensions that have a say in what it gives.
struct Site {
  auto operator<=>(const Site&) const = default;

  // PATH:LINE, with the path as the user has it.
  std::string place;
  Dimension dimension = Dimension::kHeap;
};

// A site, and the request that changes the outcome by flipping it alone.
struct Flip {
  Site site;
  RunRequest request;
  // The seed of the order that the site takes. Zero for the reverse.
  int shuffle = 0;
};

// Bisects to the sites of `dimensions` whose flip changes the outcome of a pinned watched job, in
// the order in which they are first reached. `suspects` are tried first.
absl::StatusOr<std::vector<Flip>> FindSites(Lab& lab, const WatchedJob& pinned,
                                            const Conditions& conditions,
                                            const Dimensions& dimensions,
                                            std::span<const Site> suspects = {});

// A line at fault, with every varied dimension whose flip there changes the outcome.
struct GuiltyLine {
  // As FILE:LINE.
  std::string place;
  Dimensions causes;
  // Flips the line, in a pinned job.
  RunRequest flip;
};

// The lines behind a cause that has been confirmed without pinning.
absl::StatusOr<std::vector<GuiltyLine>> LinesOfCause(Lab& lab, const WatchedJob& watched,
                                                     const Cause& cause,
                                                     const std::string& directory);

}  // namespace lockstep::engine::explain
