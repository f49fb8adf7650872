#pragma once

// One defect can reach thousands of units, and explaining each would take thousands of runs. Once
// one unit is explained, a few runs of the whole command show which other units share its finding.
//
// Such a sharer has the same executable and guilty pass as the explained unit. It differs when only
// the cause changes, and not when nothing does. If the finding names source lines, flipping one of
// them changes the sharer. If the finding has a verified remedy, that cures the sharer too.

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/explain/diagnosis.h"
#include "compiler_core/explain/leads.h"

namespace lockstep::engine::explain {

class SharerFinder {
 public:
  // `whole` is the command with all its outputs. `pair` has the conditions of two runs of it that
  // differ in the finding's cause alone, if that is known. They are equal for a finding that shows
  // under identical conditions.
  SharerFinder(Lab& lab, const WatchedJob& whole, const std::array<Conditions, 2>& pair,
               const Lead& explained)
      : lab_(lab), whole_(whole), pair_(pair), explained_(explained) {}

  // Returns the leads that share the diagnosis, without the explained one. An output with few
  // possible values agrees in one pair by chance, so further values of the cause are tried while
  // they turn up more of `hoped_for`, which holds keys of leads. Says in the finding's evidence if
  // its remedy could not be tried on the sharers.
  absl::StatusOr<std::vector<Lead>> Find(Diagnosis& diagnosis, std::set<std::string> hoped_for);

 private:
  // The leads that resemble the explained one. Absent if a run failed.
  absl::StatusOr<std::optional<std::vector<Lead>>> Compare(const RunRequest& first,
                                                           const RunRequest& second,
                                                           const std::string& purpose);
  absl::Status KeepThoseOfThePass(const Finding& finding, std::vector<Lead>& sharers) const;
  absl::Status KeepThoseAtTheLines(const Diagnosis& diagnosis, std::vector<Lead>& sharers);
  absl::Status KeepTheCured(Finding& finding, std::vector<Lead>& sharers);

  Lab& lab_;
  const WatchedJob& whole_;
  const std::array<Conditions, 2> pair_;
  const Lead& explained_;
  // Conditions whose run differed from that of `pair_[0]` in some other unit with the defect.
  std::vector<Conditions> telling_;
};

}  // namespace lockstep::engine::explain
