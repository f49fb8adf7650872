#include "compiler_core/explain/programs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/explain/remedy/remedies.h"
#include "compiler_core/explain/stage/stage_blame.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine::explain {
namespace {

constexpr int kOtherLayout = 1001;

RunRequest Traced(RunRequest request, const Conditions& conditions) {
  request.conditions = conditions;
  request.directives.full_trace = true;
  request.directives.capture = request.directives.capture.value_or("");
  return request;
}

// The other tests that compiled something in the same process before the lead's compile, in one of
// the lead's two runs.
std::vector<std::string> EarlierTests(const Lead& lead, int side) {
  std::vector<std::string> tests;
  if (lead.origin.files[side] == kNoIndex || lead.blame.unit.test.empty()) return tests;
  const RunTrace& trace = lead.origin.runs[side]->trace;
  const Node& own = trace.node(lead.origin.author(side));
  for (const InProcessCompile& other : trace.compiles) {
    if (&other == &own) break;
    if (other.parent != own.parent) continue;
    const std::string& test = other.program.test;
    if (!test.empty() && test != lead.blame.unit.test && std::ranges::count(tests, test) == 0)
      tests.push_back(test);
  }
  return tests;
}

}  // namespace

ProgramExplainer::ProgramExplainer(const Evidence& evidence, Lab& lab)
    : evidence_(evidence), lab_(lab) {
  const Outputs first =
      evidence.rules.Select(**std::ranges::find_if(evidence.runs, &RunRecord::succeeded));
  for (const auto& [name, output] : first) agreed_.insert(name);
  for (const Run& run : evidence.runs) {
    if (!run->succeeded()) continue;
    for (const std::string& name : DifferingOutputs(first, evidence.rules.Select(*run)))
      agreed_.erase(name);
  }
}

absl::StatusOr<ProgramExplainer::PinnedRuns> ProgramExplainer::Explain(
    const std::shared_ptr<const Job>& job, const Lead& lead, std::vector<Finding>& findings) {
  Baseline baseline{
      .watched = WatchedJob{lab_.Pinned(job), WholeCommand(evidence_).outputs}.Without(agreed_),
      .conditions = RepeatableConditions(lab_.source(), lead.origin.runs, lead.witnesses)};
  auto& [first, second] = baseline.conditions;
  first[Dimension::kHistory] = second[Dimension::kHistory] = kCallersValue;
  const RunRequest plain{baseline.watched.job, first};
  // Until a guilty line is known, the second run is traced in full, so that Confirm can reuse it.
  const Trial opening[] = {
      {plain}, {known_.empty() ? Traced(plain, second) : RunRequest{plain.job, second}}};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(opening, "pin every source line"));
  PinnedRuns pinned{plain.job, {runs[0], runs[1]}};
  if (!runs[0]->succeeded() || !runs[1]->succeeded()) return pinned;

  const Outputs outputs = baseline.watched.outputs(*runs[0]);
  const std::vector<std::string> unsteady =
      DifferingOutputs(outputs, baseline.watched.outputs(*runs[1]));
  if (!unsteady.empty() && unsteady.size() >= outputs.size()) return pinned;
  baseline.watched = baseline.watched.Without({unsteady.begin(), unsteady.end()});
  baseline.run = runs[0];
  if (second[Dimension::kHeap] == first[Dimension::kHeap] &&
      first[Dimension::kHeap] != kSystemValue) {
    second[Dimension::kHeap] = lab_.source().Varied(Dimension::kHeap, kOtherLayout);
  }

  RETURN_IF_ERROR(ExplainSites(baseline, findings));
  if (lab_.source().varied.contains(Dimension::kHistory) ||
      (findings.empty() && EarlierTests(lead, 0) != EarlierTests(lead, 1))) {
    RETURN_IF_ERROR(ExplainHistory(baseline, lead, findings));
  }
  return pinned;
}

absl::Status ProgramExplainer::ExplainSites(const Baseline& baseline,
                                            std::vector<Finding>& findings) {
  std::vector<Site> suspects;
  suspects.reserve(known_.size());
  for (const auto& [site, finding] : known_) suspects.push_back(site);
  ASSIGN_OR_RETURN(
      const std::vector<Flip> flips,
      FindSites(lab_, baseline.watched, baseline.conditions[0], lab_.source().varied, suspects));
  std::vector<Finding> found;
  // A line that two dimensions reach has two flips. Both give a finding for the same unit.
  const auto add = [&](Finding finding) {
    const auto same = std::ranges::find_if(found, [&](const Finding& other) {
      return other.blame.unit == finding.blame.unit && other.sites == finding.sites &&
             other.blame.stage == finding.blame.stage && other.cause != finding.cause;
    });
    if (same == found.end()) return found.push_back(std::move(finding));
    same->outputs.merge(finding.outputs);
    AddCauseOfSites(*finding.cause, *same);
  };
  absl::Status status;
  for (const Flip& flip : flips) {
    const absl::StatusOr<std::vector<Finding>> shown = FindingsOf(baseline, flip);
    status = shown.status();
    if (!status.ok()) break;
    std::ranges::for_each(*shown, add);
  }
  for (Finding& finding : found) AddOrGroup(std::move(finding), findings);
  return status;
}

absl::StatusOr<std::vector<Finding>> ProgramExplainer::FindingsOf(const Baseline& baseline,
                                                                  const Flip& flip) {
  const std::string& directory = evidence_.job->directory;
  std::vector<Finding> findings;
  if (const auto known = known_.find(flip.site); known != known_.end()) {
    const Trial made[] = {{flip.request}};
    ASSIGN_OR_RETURN(const std::vector<Run> flipped, lab_.Try(made, "flip a known line"));
    for (Lead& lead : LeadsOf(baseline.watched, {baseline.run, flipped[0]}, directory)) {
      Finding& finding = findings.emplace_back(known->second);
      finding.blame.unit = std::move(lead.blame.unit);
      finding.outputs = std::move(lead.origin.outputs);
    }
    return findings;
  }
  ASSIGN_OR_RETURN(findings,
                   Confirm(baseline, flip.request, flip.site.dimension, "that line alone"));
  for (Finding& finding : findings) {
    finding.sites = {ShownPath(baseline.run->trace, flip.site.place, directory)};
    known_.emplace(flip.site, finding);
  }
  return findings;
}

absl::Status ProgramExplainer::ExplainHistory(const Baseline& baseline, const Lead& lead,
                                              std::vector<Finding>& findings) {
  const Conditions& conditions = baseline.conditions[0];
  std::vector<std::pair<RunRequest, std::string>> changes = {
      {{baseline.watched.job,
        conditions.With(Dimension::kHistory, lab_.source().Varied(Dimension::kHistory, 1))},
       "whether the process had compiled the same program before"}};
  // A cache that another test filled has an effect only if that test runs first. So try the last 1,
  // 4, 16 and so on of the tests that ran before this one in each witness.
  const std::array earlier = {EarlierTests(lead, 0), EarlierTests(lead, 1)};
  for (size_t count = 1; count / 4 < std::max(earlier[0].size(), earlier[1].size()); count *= 4) {
    for (const std::vector<std::string>& all : earlier) {
      if (count / 4 >= all.size()) continue;
      std::vector tests(
          all.end() - std::min<ptrdiff_t>(std::ssize(all), static_cast<ptrdiff_t>(count)),
          all.end());
      const std::string what = absl::StrCat(
          "whether ", tests.size() == 1 ? tests[0] : Counted(tests.size(), "other test"),
          " ran first");
      tests.push_back(lead.blame.unit.test);
      changes.push_back({{JobOfTests(*baseline.watched.job, tests), conditions}, what});
    }
  }

  // The earlier tests add outputs of their own, which must not count as a difference.
  std::set<std::string> names;
  for (const auto& [name, output] : baseline.watched.outputs(*baseline.run)) names.insert(name);
  const Baseline own{baseline.watched.Only(std::move(names)), baseline.conditions, baseline.run};
  for (const auto& [request, what] : changes) {
    ASSIGN_OR_RETURN(std::vector<Finding> confirmed,
                     Confirm(own, request, Dimension::kHistory, what));
    for (Finding& finding : confirmed) AddOrGroup(std::move(finding), findings);
    if (!confirmed.empty()) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Finding>> ProgramExplainer::Confirm(const Baseline& baseline,
                                                               const RunRequest& change,
                                                               Dimension cause,
                                                               const std::string& what) {
  const WatchedJob& watched = baseline.watched;
  const std::string purpose = absl::StrCat("confirm ", NameOf(cause));
  std::vector<Finding> findings;
  const Conditions& other = baseline.conditions[1];
  const Trial trials[] = {
      {change},
      {change, 1},
      {Traced({watched.job}, other)},
      {Traced(change, other.With(Dimension::kHistory, change.conditions[Dimension::kHistory]))}};
  ASSIGN_OR_RETURN(const std::vector<Run> once, lab_.Try(std::span(trials).first(1), purpose));
  if (!watched.Differ(baseline.run, once[0])) return findings;
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(trials, purpose));
  if (watched.Differ(runs[0], runs[1]) || watched.Differ(baseline.run, runs[2])) return findings;

  const bool layouts = other[Dimension::kHeap] != kSystemValue;
  for (const Lead& lead : LeadsOf(watched, {runs[2], runs[3]}, evidence_.job->directory)) {
    ASSIGN_OR_RETURN(Blame blame, BlamePass(lead.origin, evidence_.job->directory));
    Finding& finding = findings.emplace_back(FindingFor(lead.origin, std::move(blame), {}));
    finding.cause = cause;
    finding.evidence = absl::StrCat("the output followed ", what, " in 3 repeats",
                                    layouts ? ", under 2 heap layouts" : "");
    finding.cure.text = AdviceAtSite(cause);
  }
  return findings;
}

}  // namespace lockstep::engine::explain
