#include "compiler_core/explain/sites.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/probes/registry.h"
#include "compiler_core/trace/wire.h"

namespace lockstep {
namespace {

using Sites = std::span<const std::string>;

constexpr size_t kMostSites = 16;
// Tried where reversing shows nothing, as when the code takes the middle of three.
constexpr int kShuffles = 2;

std::vector<std::string> SitesSeen(const RunRecord& run, Dimension dimension) {
  std::vector<std::string> sites;
  std::set<std::string> known;
  for (const std::string& name : ListDirectory(absl::StrCat(run.folder, "/", wire::kSiteFolder))
                                     .value_or(std::vector<std::string>())) {
    for (const std::vector<std::string>& fields :
         run.Table(absl::StrCat(wire::kSiteFolder, "/", name))) {
      if (fields.back() == NameOf(dimension) && known.insert(fields[0]).second)
        sites.push_back(fields[0]);
    }
  }
  return sites;
}

RunRequest Flipping(RunRequest request, Sites sites, int shuffle) {
  request.instructions[wire::kSitesFile] = absl::StrCat(
      shuffle != 0 ? absl::StrCat("shuffle ", shuffle, "\n") : "", absl::StrJoin(sites, "\n"));
  return request;
}

// Halves each group whose flip changes the outcome, down to single sites.
absl::StatusOr<std::vector<std::string>> Bisect(Lab& lab, const Subject& subject,
                                                const RunRequest& pinned, const Run& reference,
                                                Sites all, int shuffle) {
  std::vector<std::string> guilty;
  for (std::vector<Sites> groups = {all}; !groups.empty() && guilty.size() < kMostSites;) {
    std::vector<Trial> trials;
    trials.reserve(groups.size());
    for (const Sites group : groups) trials.push_back({Flipping(pinned, group, shuffle)});
    ASSIGN_OR_RETURN(const std::vector<Run> runs, lab.Try(trials, "bisect the source lines"));
    std::vector<Sites> halves;
    for (size_t i = 0; i < groups.size() && halves.size() < 2 * kMostSites; ++i) {
      if (!subject.Differ(reference, runs[i])) continue;
      if (groups[i].size() == 1) {
        guilty.push_back(groups[i][0]);
      } else {
        halves.insert(halves.end(), {groups[i].first(groups[i].size() / 2),
                                     groups[i].subspan(groups[i].size() / 2)});
      }
    }
    groups = std::move(halves);
  }
  std::ranges::sort(guilty, {},
                    [&](const std::string& site) { return std::ranges::find(all, site); });
  return guilty;
}

}  // namespace

absl::StatusOr<GuiltySites> FindSites(Lab& lab, const Subject& subject, const Cause& cause) {
  const Dimension dimension = *cause.dimension;
  using enum Dimension;
  if (dimension != kHeap && dimension != kHashSeed && dimension != kRandom &&
      dimension != kDirectoryOrder) {
    return GuiltySites();
  }
  const RunRequest pinned =
      Flipping({.job = subject.job,
                .conditions = cause.runs[0]->conditions,
                .amendment = {.variables = NeedsOfAllProbes().variables_for_heap}},
               {}, 0);
  const Trial opening[] = {{pinned}, {pinned, 1}};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab.Try(opening, "pin every source line"));
  const std::vector<std::string> seen = SitesSeen(*runs[0], dimension);
  if (!runs[0]->succeeded() || subject.Differ(runs[0], runs[1])) return GuiltySites();
  for (int shuffle = 0; shuffle <= kShuffles && !seen.empty(); ++shuffle) {
    ASSIGN_OR_RETURN(std::vector<std::string> guilty,
                     Bisect(lab, subject, pinned, runs[0], seen, shuffle));
    if (guilty.empty()) continue;
    RunRequest flipped = Flipping(pinned, Sites(guilty).first(1), shuffle);
    return GuiltySites{std::move(guilty), {pinned, std::move(flipped)}};
  }
  return GuiltySites();
}

absl::StatusOr<bool> FollowsSites(Lab& lab, const Subject& other, const GuiltySites& guilty) {
  Trial trials[] = {{guilty.requests[0]}, {guilty.requests[1]}};
  for (Trial& trial : trials) trial.request.job = other.job;
  ASSIGN_OR_RETURN(const std::vector<Run> runs,
                   lab.Try(trials, "see whether another program follows that line"));
  return runs[0]->succeeded() && runs[1]->succeeded() && other.Differ(runs[0], runs[1]);
}

}  // namespace lockstep
