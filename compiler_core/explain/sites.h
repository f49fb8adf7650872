#pragma once

// Finding the source lines at fault in a Python compiler or script. See docs/sites.md.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/causes.h"

namespace lockstep {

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
};

// The same job with every site pinned.
std::shared_ptr<const Job> Pinned(const Job& job);

// Bisects to the sites of `dimensions` whose flip changes the outcome of a pinned subject, in the
// order in which they are first reached. `suspects` are tried first.
absl::StatusOr<std::vector<Flip>> FindSites(Lab& lab, const Subject& pinned,
                                            const Conditions& conditions,
                                            const Dimensions& dimensions,
                                            std::span<const Site> suspects = {});

// The lines behind a cause that has been confirmed without pinning, as FILE:LINE.
absl::StatusOr<std::vector<std::string>> SitesOfCause(Lab& lab, const Subject& subject,
                                                      const Cause& cause,
                                                      const std::string& directory);

}  // namespace lockstep
