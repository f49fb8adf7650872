#pragma once

// Finds the source lines at fault in a Python compiler or script.
//
// A site is a line whose result can depend on a dimension, such as a loop over a set, whose order
// follows the hash seed. The probe can pin a site, so that it gives the same result under all
// conditions (the set is sorted), or flip it (the set is sorted in reverse). docs/sites.md lists
// the kinds of site, and how the probe does this.
//
// 1. A reference run pins every site, and reports the sites that it reached.
// 2. A run that flips a group of sites differs from the reference in nothing else. If its outcome
//    is the same, the whole group is cleared. Otherwise the group is split, down to one site for
//    each output that changed. So programs with different guilty lines are bisected in the same
//    runs.
// 3. Such a site is guilty if flipping it alone changes the outcome.
// 4. This repeats with the remaining sites, until flipping them all changes nothing.
//
// So a line is blamed only if a run that flipped just that line had another outcome. Sites that
// change the output only together are not found. If reversing shows nothing, as when the code takes
// the middle one of three elements, the search is repeated with shuffled orders.

#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/cause/causes.h"

namespace lockstep::engine::explain {

// A source line, and one dimension that its result depends on. A line may make several sites.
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
  // The seed of the shuffled order that the site takes, or zero for the reversed order.
  int shuffle = 0;
};

// The sites of `dimensions` that a pinned run reached, in that order.
std::vector<Site> SitesOf(const RunRecord& run, const Dimensions& dimensions);

// A run of a pinned job that flips these sites.
RunRequest Flipping(std::shared_ptr<const Job> pinned, const Conditions& conditions,
                    const std::vector<Site>& sites, int shuffle = 0);

// Returns the guilty sites among those of `dimensions`, in the order in which they are first
// reached. The job of `pinned` comes from Lab::Pinned. `suspects` are each tried alone first.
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

// Finds the lines behind a cause that FindCauses has confirmed. Empty if the cause is not one that
// sites can follow, or if two pinned runs differ.
absl::StatusOr<std::vector<GuiltyLine>> LinesOfCause(Lab& lab, const WatchedJob& watched,
                                                     const Cause& cause,
                                                     const std::string& directory);

}  // namespace lockstep::engine::explain
