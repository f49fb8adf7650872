#include "compiler_core/explain/site/sites.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine::explain {
namespace {

using Sites = std::vector<Site>;
using Names = std::vector<std::string>;

// Stands for the outputs of a run that fails where the reference succeeds, or the other way round.
constexpr char kFailure[] = "";

constexpr int kMostSites = 16;
// The number of shuffled orders to try if reversing shows nothing.
constexpr int kShuffles = 2;
// More parts at once would take more than 2 log2(sites) runs.
constexpr size_t kMostParts = 4;
constexpr double kOddsWhileImporting = 1.0 / 16;
constexpr double kFewSites = 16;

struct Seen {
  // In the order in which they were first reached.
  Sites sites;
  // How likely each site is to be guilty. Groups are split by these odds, so good odds save runs,
  // and bad ones cost only a few.
  std::map<Site, double> odds;
};

Seen SitesSeen(const RunRecord& run, const Dimensions& dimensions) {
  Seen seen;
  std::map<Dimension, double> totals;
  for (const Reports::Site& reported : run.reports.sites) {
    const auto dimension = std::ranges::find(dimensions, reported.dimension, NameOf);
    if (dimension == dimensions.end()) continue;
    const Site site{ReplacePath(reported.place, run.trace.shown_tree, run.trace.tree), *dimension};
    const double odds = reported.importing ? kOddsWhileImporting : 1;
    if (!seen.odds.emplace(site, odds).second) continue;
    seen.sites.push_back(site);
    totals[site.dimension] += odds;
  }
  // Give the sites of a rare dimension higher odds. Sets of IR nodes, which follow the heap, are
  // rarer than sets of strings, but are at fault as often.
  for (auto& [site, odds] : seen.odds) odds /= totals[site.dimension] + kFewSites;
  return seen;
}

std::string_view FileOf(const Site& site) {
  return std::string_view(site.place).substr(0, site.place.rfind(':'));
}

class Bisection {
 public:
  Bisection(Lab& lab, const WatchedJob& watched, Run reference, const Seen& seen, int shuffle)
      : lab_(lab),
        watched_(watched),
        reference_(std::move(reference)),
        outputs_(watched.outputs(*reference_)),
        odds_(seen.odds),
        open_(seen.sites),
        shuffle_(shuffle) {}

  absl::StatusOr<std::vector<Flip>> Find(std::span<const Site> suspects) && {
    RETURN_IF_ERROR(TryAlone(Open(
        [&](const Site& site) { return std::ranges::find(suspects, site) != suspects.end(); })));
    for (int round = 0; round < kMostSites && !open_.empty(); ++round) {
      ASSIGN_OR_RETURN(const std::vector<Names> all, ChangedBy({open_}));
      if (all[0].empty()) break;
      // A mistake is often repeated a few lines on, so try the last guilty site's file first.
      const Sites near = Open([&](const Site& site) {
        return !guilty_.empty() && FileOf(site) == FileOf(guilty_.back().site);
      });
      ASSIGN_OR_RETURN(const std::vector<Names> nearby, ChangedBy({near}));
      ASSIGN_OR_RETURN(const Sites last,
                       nearby[0].empty() ? Narrow({open_, all[0]}) : Narrow({near, nearby[0]}));
      RETURN_IF_ERROR(TryAlone(last));
    }
    return std::move(guilty_);
  }

 private:
  // Sites, and the outputs that are known or assumed to change if those are flipped.
  struct Group {
    Sites sites;
    Names outputs;
  };

  template <typename Predicate>
  Sites Open(Predicate wanted) const {
    Sites sites;
    std::ranges::copy_if(open_, std::back_inserter(sites), wanted);
    return sites;
  }

  void Close(const Sites& sites) {
    const std::set<Site> closed(sites.begin(), sites.end());
    std::erase_if(open_, [&](const Site& site) { return closed.contains(site); });
  }

  RunRequest Flipping(const Sites& sites) const {
    return explain::Flipping(watched_.job, reference_->conditions, sites, shuffle_);
  }

  // For each group, the outputs that its flip changes. Clears the groups that change nothing.
  absl::StatusOr<std::vector<Names>> ChangedBy(const std::vector<Sites>& groups) {
    std::vector<Trial> trials;
    for (const Sites& group : groups) {
      if (!group.empty()) trials.push_back({Flipping(group)});
    }
    ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(trials, "bisect the source lines"));
    std::vector<Names> changed(groups.size());
    auto run = runs.begin();
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].empty()) continue;
      if (!watched_.Differ(reference_, *run)) {
        Close(groups[i]);
      } else if (reference_->succeeded() && (*run)->succeeded()) {
        changed[i] = DifferingOutputs(outputs_, watched_.outputs(**run));
      } else {
        changed[i] = {kFailure};
      }
      ++run;
    }
    return changed;
  }

  // Splits the group into two to `most` parts with about equal odds, the likeliest sites first.
  std::vector<Sites> Split(Sites group, size_t most) const {
    std::ranges::stable_sort(group, std::greater(),
                             [&](const Site& site) { return odds_.at(site); });
    double total = 0;
    for (const Site& site : group) total += odds_.at(site);
    std::vector<Sites> parts(most);
    double before = 0;
    for (const Site& site : group) {
      const auto part = static_cast<size_t>(before / total * static_cast<double>(most));
      parts[&site == &group.back() ? most - 1 : std::min(part, most - 1)].push_back(site);
      before += odds_.at(site);
    }
    std::erase(parts, Sites());
    return parts;
  }

  // Narrows a group down to one site for each output that it changes. Each output follows the first
  // part that changes it, so outputs with different guilty lines part ways. They still share all
  // runs: the Nth run of a round flips the Nth part of every group.
  //
  // If no other part changes an output, the last part is assumed to. And an output may have a
  // second guilty site in another group. So the caller has to try each of the results alone.
  absl::StatusOr<Sites> Narrow(Group whole) {
    const size_t most = std::min<size_t>(lab_.width() + 1, kMostParts);
    Sites found;
    for (std::vector groups = {std::move(whole)}; !groups.empty();) {
      std::vector<std::vector<Sites>> parts;
      std::vector<Sites> flips(most - 1);
      for (const Group& group : groups) {
        parts.push_back(Split(group.sites, most));
        for (size_t i = 0; i + 1 < parts.back().size(); ++i)
          std::ranges::copy(parts.back()[i], std::back_inserter(flips[i]));
      }
      ASSIGN_OR_RETURN(const std::vector<Names> changed, ChangedBy(flips));
      std::map<Sites, Names> next;
      for (size_t group = 0; group < groups.size(); ++group) {
        for (const std::string& output : groups[group].outputs) {
          const auto changes_it = [&](const Names& names) {
            // A failure hides all outputs, and a new output may have another name each time.
            return !names.empty() &&
                   (names[0] == kFailure || std::ranges::count(names, output) != 0 ||
                    !outputs_.contains(output));
          };
          const size_t first = std::ranges::find_if(changed, changes_it) - changed.begin();
          next[parts[group][std::min(first, parts[group].size() - 1)]].push_back(output);
        }
      }
      groups.clear();
      for (auto& [sites, outputs] : next) {
        if (sites.size() == 1) found.push_back(sites[0]);
        if (sites.size() > 1) groups.push_back({sites, std::move(outputs)});
      }
    }
    return found;
  }

  absl::Status TryAlone(const Sites& sites) {
    std::vector<Sites> singles;
    for (const Site& site : sites) singles.push_back({site});
    ASSIGN_OR_RETURN(const std::vector<Names> changed, ChangedBy(singles));
    for (size_t i = 0; i < sites.size(); ++i) {
      if (!changed[i].empty()) guilty_.push_back({sites[i], Flipping(singles[i]), shuffle_});
    }
    Close(sites);
    return absl::OkStatus();
  }

  Lab& lab_;
  const WatchedJob& watched_;
  const Run reference_;
  const Outputs outputs_;
  const std::map<Site, double>& odds_;
  // The sites that are neither cleared nor found guilty yet.
  Sites open_;
  const int shuffle_;
  std::vector<Flip> guilty_;
};

}  // namespace

std::vector<Site> SitesOf(const RunRecord& run, const Dimensions& dimensions) {
  return SitesSeen(run, dimensions).sites;
}

RunRequest Flipping(std::shared_ptr<const Job> pinned, const Conditions& conditions,
                    const std::vector<Site>& sites, int shuffle) {
  Directives::Sites flips{.shuffle = shuffle};
  for (const Site& site : sites)
    flips.flipped.push_back({site.place, std::string(NameOf(site.dimension))});
  return {.job = std::move(pinned),
          .conditions = conditions,
          .directives = {.sites = std::move(flips)}};
}

absl::StatusOr<std::vector<Flip>> FindSites(Lab& lab, const WatchedJob& pinned,
                                            const Conditions& conditions,
                                            const Dimensions& dimensions,
                                            std::span<const Site> suspects) {
  ASSIGN_OR_RETURN(const std::vector<Run> reference,
                   lab.Try(pinned.job, {&conditions, 1}, "pin every source line"));
  const Seen seen = SitesSeen(*reference[0], dimensions);
  std::vector<Flip> guilty;
  for (int shuffle = 0; shuffle <= kShuffles && guilty.empty(); ++shuffle) {
    ASSIGN_OR_RETURN(guilty, Bisection(lab, pinned, reference[0], seen, shuffle).Find(suspects));
  }
  std::ranges::sort(guilty, {},
                    [&](const Flip& flip) { return std::ranges::find(seen.sites, flip.site); });
  return guilty;
}

absl::StatusOr<std::vector<GuiltyLine>> LinesOfCause(Lab& lab, const WatchedJob& watched,
                                                     const Cause& cause,
                                                     const std::string& directory) {
  std::vector<GuiltyLine> lines;
  using enum Dimension;
  if (!Dimensions{kHeap, kHashSeed, kRandom, kDirectoryOrder}.contains(*cause.dimension))
    return lines;
  // A difference that shows although every line is pinned is no line's. A flip would only move the
  // heap, and so seem to matter.
  if (watched.job->directives.sites) return lines;
  const WatchedJob pinned{lab.Pinned(watched.job), watched.outputs};
  const Conditions& conditions = cause.runs[0]->conditions;
  const Trial opening[] = {{{pinned.job, conditions}}, {{pinned.job, conditions}, 1}};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab.Try(opening, "pin every source line"));
  if (watched.Differ(runs[0], runs[1])) return lines;
  ASSIGN_OR_RETURN(const std::vector<Flip> flips,
                   FindSites(lab, pinned, conditions, {*cause.dimension}));
  const Seen seen = SitesSeen(*runs[0], lab.source().varied);
  for (const Flip& flip : flips) {
    // Try the same line's other dimensions, since a hash may be made of both addresses and strings.
    Seen others = seen;
    std::erase_if(others.sites, [&](const Site& site) {
      return site.place != flip.site.place || site == flip.site;
    });
    ASSIGN_OR_RETURN(const std::vector<Flip> further,
                     Bisection(lab, pinned, runs[0], others, flip.shuffle).Find(others.sites));
    lines.push_back({ShownPath(runs[0]->trace, flip.site.place, directory),
                     {flip.site.dimension},
                     flip.request});
    for (const Flip& other : further) lines.back().causes.insert(other.site.dimension);
  }
  return lines;
}

}  // namespace lockstep::engine::explain
