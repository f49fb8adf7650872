#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/site/sites.h"

namespace lockstep::engine::explain {

// Explains the programs of a Python compiler, whose runs are too slow to try each dimension in
// turn. It pins every site, and the site whose flip changes the code tells the cause.
class ProgramExplainer {
 public:
  // A pinned job, under the conditions of each witness.
  struct PinnedRuns {
    std::shared_ptr<const Job> job;
    std::array<Run, 2> runs;
  };

  ProgramExplainer(const Evidence& evidence, Lab& lab);

  // Explains all that `job` compiles, of which `lead` is one. Lines that earlier calls blamed are
  // tried first.
  absl::StatusOr<PinnedRuns> Explain(const std::shared_ptr<const Job>& job, const Lead& lead,
                                     std::vector<Finding>& findings);

 private:
  // A pinned watched job whose outcome is the same under two conditions with different heap
  // layouts.
  struct Baseline {
    WatchedJob watched;
    std::array<Conditions, 2> conditions;
    Run run;
  };

  absl::Status ExplainSites(const Baseline& baseline, std::vector<Finding>& findings);
  // A finding for each unit that the flip changes.
  absl::StatusOr<std::vector<Finding>> FindingsOf(const Baseline& baseline, const Flip& flip);
  absl::Status ExplainHistory(const Baseline& baseline, const Lead& lead,
                              std::vector<Finding>& findings);
  // A finding for each unit that `change` changes in three repeats. Empty if it does not.
  absl::StatusOr<std::vector<Finding>> Confirm(const Baseline& baseline, const RunRequest& change,
                                               Dimension cause, const std::string& what);

  const Evidence& evidence_;
  Lab& lab_;
  // The outputs that are the same in all of the check's runs.
  std::set<std::string> agreed_;
  // The first finding of each guilty site.
  std::map<Site, Finding> known_;
};

}  // namespace lockstep::engine::explain
