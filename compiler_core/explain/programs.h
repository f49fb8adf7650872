#pragma once

// Explains the differences of in-process compiles, by their source lines.
//
// A run of a Python compiler is too slow to try each dimension in turn. So the search starts at the
// lines (site/sites.h), and the cause is the dimension of the site that turns out to be guilty.
//
// Most compiles have one guilty line, which a scout finds within one run (site/scout.h). If its
// trials do not reproduce the witnesses, two whole runs decide: one flips the line, and one flips
// all others. If those leave something unexplained, the search is made with whole runs:
//
// 1. Run the job with every site pinned, under the conditions of both witnesses. An output that
//    still differs has another kind of cause, and is left to the caller.
// 2. Bisect to the sites whose flip changes the remaining outputs.
// 3. Confirm each site. Flipping it alone must give the same other outcome twice, and must change
//    the outcome under the second conditions too, which have another heap layout. That last pair of
//    runs is traced in full and differs in nothing but the site, so its traces give the pass.
// 4. Try whether the output depends on what the process compiled earlier. This is done if the check
//    varies history, or if no site was guilty and the witnesses ran other tests first.
//
// If a test goes on to build its code with a native compiler, those runs end before it does.

#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/site/scout.h"
#include "compiler_core/explain/site/sites.h"

namespace lockstep::engine::explain {

class ProgramExplainer {
 public:
  // A job with every site pinned, and its run under the conditions of each witness.
  struct PinnedRuns {
    std::shared_ptr<const Job> job;
    std::array<Run, 2> runs;
  };

  ProgramExplainer(const Evidence& evidence, Lab& lab);

  // Explains all in-process compiles of `job`, of which `lead` is one. Lines that earlier calls
  // blamed are tried first, and are not confirmed again.
  absl::StatusOr<PinnedRuns> Explain(const std::shared_ptr<const Job>& job, const Lead& lead,
                                     std::vector<Finding>& findings);

 private:
  // A pinned job whose outcome should be the same under both `conditions`, which have different
  // heap layouts, and its run under the first of them.
  struct Baseline {
    WatchedJob watched;
    std::array<Conditions, 2> conditions;
    Run run;
  };

  Baseline BaselineOf(const std::shared_ptr<const Job>& job, const Lead& lead);
  // For a compiler whose defects show only under some heap layouts (Manifest::least_runs): two
  // pinned runs that differ, or none. Two layouts often agree by chance there, and a flip that
  // merely moves the heap would then take the blame.
  absl::StatusOr<std::vector<Run>> FindUnsteadyLayout(const Baseline& baseline, const Lead& lead);
  // The findings of a line that a scout reported, or none unless that line explains all. The
  // baseline's run has the second conditions.
  absl::StatusOr<std::vector<Finding>> FindingsOf(const Baseline& baseline, const Lead& lead,
                                                  const Sighting& sighting);
  absl::StatusOr<PinnedRuns> Search(Baseline baseline, const Lead& lead, std::vector<Site> suspects,
                                    std::vector<Finding>& findings);
  absl::Status ExplainSites(const Baseline& baseline, std::vector<Site> suspects,
                            std::vector<Finding>& findings);
  // A finding for each unit that the flip changes.
  absl::StatusOr<std::vector<Finding>> FindingsOf(const Baseline& baseline, const Flip& flip);
  absl::Status ExplainHistory(const Baseline& baseline, const Lead& lead,
                              std::vector<Finding>& findings);
  // A finding for each unit that `change` changes in three repeats, or none if the effect does not
  // repeat. `what` describes the change in the findings' evidence.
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
