#include "compiler_core/explain/tests.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/explain/failure/invalid_ir.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/explain/processes.h"
#include "compiler_core/explain/programs.h"

namespace lockstep::engine::explain {
namespace {

// This many in-process compiles of a cluster must get the same findings before the rest are
// presumed to share them. For other leads, one is enough.
constexpr size_t kSamples = 4;
constexpr size_t kMostTests = 64;
// A test id that selects no test. It names no file either, so all test files are still imported.
constexpr char kNoTest[] = "::";

using Cluster = std::vector<const Lead*>;

// Equal for leads that first differ in the same stage of the same pipeline.
std::string LookOf(const Lead& lead) {
  std::set<std::string> stages;
  if (lead.IsProgram()) {
    const int side = lead.origin.side();
    const Node& compile = lead.origin.runs[side]->trace.node(lead.origin.author(side));
    for (const PassTrace& passes : TracesOf(compile)) {
      for (const PassTrace::Step& step : passes.steps) stages.insert(passes.NameOf(step));
    }
  }
  return absl::StrCat(lead.executable, "\n", lead.blame.stage, "\n", absl::StrJoin(stages, "\n"));
}

// Neighbours in a suite are the most alike, so samples are taken far apart.
Cluster Spread(const Cluster& cluster) {
  Cluster spread;
  const size_t stride = std::max<size_t>(1, (cluster.size() - 1) / (kSamples - 1));
  for (size_t start = 0; start < stride; ++start) {
    for (size_t i = start; i < cluster.size(); i += stride) spread.push_back(cluster[i]);
  }
  return spread;
}

class TestExplainer {
 public:
  TestExplainer(const Evidence& evidence, std::span<const Lead> leads, Lab& lab,
                std::vector<Finding>& findings)
      : evidence_(evidence),
        leads_(leads),
        lab_(lab),
        findings_(findings),
        programs_(evidence, lab) {}

  absl::Status Explain() && {
    std::map<std::string, size_t> by_look;
    std::vector<Cluster> clusters;
    for (const Lead& lead : leads_) {
      const size_t index = by_look.emplace(LookOf(lead), clusters.size()).first->second;
      clusters.resize(by_look.size());
      clusters[index].push_back(&lead);
    }
    std::ranges::stable_sort(clusters, std::greater(), [](const Cluster& cluster) {
      return std::tuple(cluster[0]->IsProgram(), -static_cast<int>(cluster[0]->origin.importance),
                        cluster.size());
    });
    for (const Cluster& cluster : clusters) RETURN_IF_ERROR(Explain(cluster));
    for (const auto& [index, count] : presumed_) {
      absl::StrAppend(&findings_[index].evidence, "; ", Counted(count, "unit"),
                      " not rerun, which first differ in the same stage as some that were");
    }
    return absl::OkStatus();
  }

 private:
  std::vector<size_t> FindingsOf(const Lead& lead) const {
    std::vector<size_t> indexes;
    for (size_t i = 0; i < findings_.size(); ++i) {
      if (findings_[i].Lists(lead.blame.unit)) indexes.push_back(i);
    }
    return indexes;
  }

  absl::Status Explain(const Cluster& cluster) {
    std::set<std::vector<size_t>> results;
    size_t sampled = 0;
    for (const Lead* lead : Spread(cluster)) {
      const std::string& test = lead->blame.unit.test;
      const bool settled = results.size() == 1 && sampled >= (lead->IsProgram() ? kSamples : 1);
      if (!examined_.contains(test) && !settled && examined_.size() < kMostTests)
        RETURN_IF_ERROR(Examine(test));
      const bool examined = examined_.contains(test);
      if (examined) {
        results.insert(FindingsOf(*lead));
        ++sampled;
      }
      for (const size_t index : !examined && settled ? *results.begin() : std::vector<size_t>()) {
        findings_[index].other_units.push_back(lead->blame.unit);
        findings_[index].outputs.insert(lead->origin.outputs.begin(), lead->origin.outputs.end());
        ++presumed_[index];
      }
      if (!FindingsOf(*lead).empty()) continue;
      ASSIGN_OR_RETURN(Finding finding,
                       Unexplained(evidence_, *lead,
                                   examined ? "reruns did not explain it"
                                            : "there were too many differences to examine each"));
      finding.pending = !examined;
      AddOrGroup(std::move(finding), findings_);
    }
    return absl::OkStatus();
  }

  absl::Status Examine(const std::string& test) {
    std::vector<Lead> own;
    std::ranges::copy_if(leads_, std::back_inserter(own),
                         [&](const Lead& lead) { return lead.blame.unit.test == test; });
    std::vector<Finding> found;
    absl::Status status;
    // What a suite compiles outside its tests, it compiles while it imports the test files.
    const std::string selection = test.empty() ? kNoTest : test;
    if (!test.empty() || evidence_.runs[0]->reports.suite)
      status = Examine(JobOfTests(*evidence_.job, {&selection, 1}), own, found);
    if (test.empty() && status.ok() && found.empty()) status = Examine(evidence_.job, own, found);
    for (Finding& finding : found) {
      if (!DropOthersPrograms(finding, own)) continue;
      finding.witnesses = {own[0].witnesses[0], own[0].witnesses[1]};
      AddOrGroup(std::move(finding), findings_);
    }
    examined_.insert(test);
    return status;
  }

  absl::Status Examine(const std::shared_ptr<const Job>& job, std::span<const Lead> own,
                       std::vector<Finding>& found) {
    const auto program = std::ranges::find_if(own, &Lead::IsProgram);
    if (program != own.end()) {
      ASSIGN_OR_RETURN(const auto pinned, programs_.Explain(job, *program, found));
      // What differs although every line is pinned has a cause of another kind.
      RETURN_IF_ERROR(ExplainOthers({pinned.job, evidence_.rules, pinned.runs}, found));
      if (!found.empty()) return absl::OkStatus();
    }
    if (job == evidence_.job && std::ranges::none_of(evidence_.runs, [](const Run& run) {
          return run->reports.suite.has_value();
        }))
      return ExplainProcesses(evidence_, lab_, found);
    const std::array<Run, 2>& witnesses = own[0].origin.runs;
    ASSIGN_OR_RETURN(std::vector<Run> runs,
                     lab_.Try(job, RepeatableConditions(lab_.source(), witnesses, own[0].witnesses),
                              "run one test alone"));
    // The difference may show only if some dimension is left to the system, as it was in a witness.
    if (!WholeCommand(evidence_).Differ(runs[0], runs[1])) {
      ASSIGN_OR_RETURN(runs,
                       lab_.Try(job, std::array{witnesses[0]->conditions, witnesses[1]->conditions},
                                "run one test alone"));
    }
    return ExplainOthers({job, evidence_.rules, runs}, found);
  }

  // Explains what the sites did not. The native builds of all tests differ in the same ways, so
  // this is skipped unless there is a lead with a new look, or an in-process compile.
  absl::Status ExplainOthers(const Evidence& evidence, std::vector<Finding>& found) {
    bool news = false;
    for (const Lead& lead : LeadsOf(evidence))
      news = other_looks_.insert(LookOf(lead)).second || lead.IsProgram() || news;
    return news ? ExplainProcesses(evidence, lab_, found) : absl::OkStatus();
  }

  // A test that runs alone also compiles the programs that it shared with other tests in the suite.
  // This removes those that are other tests' leads. Returns false if no unit is left.
  bool DropOthersPrograms(Finding& finding, std::span<const Lead> own) const {
    const auto is_others = [&](const UnitId& unit) {
      const auto has_it = [&](const Lead& lead) {
        return lead.IsProgram() && lead.blame.unit.name == unit.name &&
               lead.blame.unit.variant == unit.variant;
      };
      return std::ranges::any_of(leads_, has_it) && std::ranges::none_of(own, has_it);
    };
    std::erase_if(finding.other_units, is_others);
    return !is_others(finding.blame.unit) || !finding.other_units.empty();
  }

  const Evidence& evidence_;
  const std::span<const Lead> leads_;
  Lab& lab_;
  std::vector<Finding>& findings_;
  ProgramExplainer programs_;
  std::set<std::string> examined_;
  std::set<std::string> other_looks_;
  // By the index of a finding, the number of units that were added to it without a rerun.
  std::map<size_t, size_t> presumed_;
};

}  // namespace

absl::Status ExplainByTest(const Evidence& evidence, std::span<const Lead> leads, Lab& lab,
                           std::vector<Finding>& findings) {
  return TestExplainer(evidence, leads, lab, findings).Explain();
}

}  // namespace lockstep::engine::explain
