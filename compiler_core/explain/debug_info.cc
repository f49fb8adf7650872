#include "compiler_core/explain/debug_info.h"

#include <algorithm>

#include "base/status_macros.h"
#include "compiler_core/explain/processes.h"
#include "compiler_core/explain/remedy/remedies.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine::explain {
namespace {

constexpr char kPurpose[] = "exchange the clocks of two runs";

Step StepOf(const Lead& lead) { return StepOf(lead.origin.runs[0]->trace, lead.origin.author(0)); }

}  // namespace

DebugInfoExplainer::DebugInfoExplainer(const Evidence& evidence, std::set<std::string> copies,
                                       Lab& lab)
    : evidence_(evidence),
      stripped_(evidence.rules.Stripped()),
      copies_(std::move(copies)),
      lab_(lab) {
  const std::span<const Run> runs = evidence.runs;
  const int first =
      static_cast<int>(std::ranges::find_if(runs, &RunRecord::succeeded) - runs.begin());
  for (int other = first + 1; other < std::ssize(runs) && leads_.empty(); ++other) {
    if (!runs[other]->succeeded()) continue;
    leads_ = LeadsOf(WholeCommand(evidence).Only(Differing(runs[first], runs[other])),
                     {runs[first], runs[other]}, evidence.job->directory);
    std::erase_if(leads_, [](const Lead& lead) { return !lead.origin.only_in_debug_info(); });
    for (Lead& lead : leads_) lead.witnesses = {first, other};
  }
}

std::set<std::string> DebugInfoExplainer::Differing(const Run& first, const Run& second) const {
  std::set<std::string> names;
  for (std::string& name :
       DifferingOutputs(evidence_.rules.Select(*first), evidence_.rules.Select(*second)))
    names.insert(std::move(name));
  for (const std::string& name :
       DifferingOutputs(stripped_.Select(*first), stripped_.Select(*second))) {
    if (!copies_.contains(name)) names.erase(name);
  }
  return names;
}

std::vector<Conditions> DebugInfoExplainer::Crossed() const {
  using enum Dimension;
  const auto [first, second] =
      RepeatableConditions(lab_.source(), leads_[0].origin.runs, leads_[0].witnesses);
  return {first, second, first.With(kTime, second[kTime]), second.With(kTime, first[kTime])};
}

void DebugInfoExplainer::ExpectTrials() const {
  if (leads_.empty()) return;
  const std::vector<Remedy> remedies = RemediesOf(StepOf(leads_[0]), Dimension::kTime);
  if (remedies.empty()) return;
  const std::vector<Conditions> crossed = Crossed();
  const Remedy& remedy = remedies[0];
  lab_.Expect(TrialsOf({}, evidence_.job, crossed), kPurpose);
  lab_.Expect(TrialsOf(remedy, evidence_.job, std::array{crossed[0], crossed[2]}),
              "try: " + remedy.text);
  lab_.Expect(TrialsOf(remedy, evidence_.job, ConditionsToVerify(lab_.source(), kRuns)),
              "verify: " + remedy.text);
}

absl::StatusOr<bool> DebugInfoExplainer::BlameClock(std::vector<Finding>& findings) const {
  if (!lab_.source().varied.contains(Dimension::kTime)) return false;
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(evidence_.job, Crossed(), kPurpose));
  if (!std::ranges::all_of(runs, &RunRecord::succeeded)) return false;
  const WatchedJob watched = WholeCommand(evidence_).Only(Differing(runs[0], runs[1]));
  if (!watched.Differ(runs[0], runs[1]) || watched.Differ(runs[2], runs[1]) ||
      watched.Differ(runs[3], runs[0]))
    return false;

  const Cause cause{.dimension = Dimension::kTime, .runs = {runs[0], runs[2]}};
  const auto shows = [&](const Run& first, const Run& second) {
    return std::ranges::any_of(Differing(first, second),
                               [&](const std::string& name) { return !copies_.contains(name); });
  };
  const absl::StatusOr<Cure> cure = FindCure(lab_, {watched, cause, {}, StepOf(leads_[0]), shows});
  for (const Lead& lead : leads_) {
    ASSIGN_OR_RETURN(Finding finding,
                     Unexplained(evidence_, lead,
                                 "exchanging only the clocks of two runs exchanged their outputs"));
    finding.cause = Dimension::kTime;
    finding.cure = cure.value_or(Cure{AdviceFor(Dimension::kTime)});
    finding.pending = !cure.ok();
    AddOrGroup(std::move(finding), findings);
  }
  RETURN_IF_ERROR(cure.status());
  return true;
}

absl::Status DebugInfoExplainer::Explain(std::vector<Finding>& findings) const {
  if (leads_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool is_clock, BlameClock(findings));
  if (is_clock) return absl::OkStatus();
  // Outputs that differ in more have been explained already.
  std::set<std::string> others;
  for (const Lead& lead : LeadsOf({evidence_.job, stripped_, evidence_.runs})) {
    if (!lead.origin.only_in_debug_info())
      others.insert(lead.origin.outputs.begin(), lead.origin.outputs.end());
  }
  return ExplainProcesses({evidence_.job, evidence_.rules.Untuned(others), evidence_.runs}, lab_,
                          findings);
}

}  // namespace lockstep::engine::explain
