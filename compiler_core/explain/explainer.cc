#include "compiler_core/explain/explainer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/explain/autotuners.h"
#include "compiler_core/explain/debug_info.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/processes.h"
#include "compiler_core/explain/site/places.h"
#include "compiler_core/explain/tests.h"

namespace lockstep::engine::explain {
namespace {

// Adds a pending finding for each difference that `findings` does not list.
absl::Status AddPending(const Evidence& evidence, const std::string& why,
                        std::vector<Finding>& findings) {
  const auto witnesses = SplitBySuccess(evidence.runs);
  if (witnesses && std::ranges::all_of(findings, &std::string::empty, &Finding::message)) {
    findings.push_back(
        FindingForSplit({evidence.runs[witnesses->front()], evidence.runs[witnesses->back()]},
                        *witnesses, evidence.job->directory));
    findings.back().evidence = why;
    findings.back().pending = true;
  }
  for (const Lead& lead : LeadsOf(evidence)) {
    if (std::ranges::any_of(findings,
                            [&](const Finding& each) { return each.Lists(lead.blame.unit); }))
      continue;
    ASSIGN_OR_RETURN(Finding finding, lead.IsAutotuner() ? AutotunerFinding(evidence, lead)
                                                         : Unexplained(evidence, lead, why));
    finding.pending = !lead.IsAutotuner() || HasSettingToTry(lead);
    AddOrGroup(std::move(finding), findings);
  }
  return absl::OkStatus();
}

absl::Status ExplainCode(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings) {
  const std::vector<Lead> leads = LeadsOf(evidence);
  const bool by_test = std::ranges::any_of(
      leads, [](const Lead& lead) { return lead.IsProgram() || !lead.blame.unit.test.empty(); });
  return by_test ? ExplainByTest(evidence, leads, lab, findings)
                 : ExplainProcesses(evidence, lab, findings);
}

// Explains what still differs in the outputs `hidden` once the autotuner is pinned.
absl::Status ExplainHidden(const UntunedRuns& untuned, const OutputRules& rules,
                           const std::set<std::string>& hidden, Lab& lab,
                           std::vector<Finding>& findings) {
  std::set<std::string> others;
  for (const Lead& lead : LeadsOf({untuned.job, rules, untuned.runs})) {
    for (const std::string& name : lead.origin.outputs) {
      if (!hidden.contains(name) || lead.origin.only_in_debug_info()) others.insert(name);
    }
  }
  std::vector<Finding> found;
  const absl::Status status =
      ExplainCode({untuned.job, rules.Untuned(others), untuned.runs}, lab, found);
  for (Finding& finding : found) {
    finding.witnesses = {untuned.witnesses[0], untuned.witnesses[1]};
    absl::StrAppend(&finding.evidence, ", with the autotuner pinned");
    AddOrGroup(std::move(finding), findings);
  }
  return status;
}

absl::Status Experiment(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings) {
  RETURN_IF_ERROR(ExplainSplit(evidence, lab, findings));
  if (std::ranges::all_of(evidence.runs,
                          [](const Run& run) { return run->trace.compiles.empty(); }))
    return ExplainCode(evidence, lab, findings);

  const OutputRules rules = evidence.rules.Stripped();
  const Evidence stripped{evidence.job, rules, evidence.runs};
  std::vector<Lead> tuned;
  // The outputs that only debug information reaches, and those that only it or an autotuner does.
  std::set<std::string> copies;
  std::set<std::string> aside;
  std::set<std::string> others;
  for (Lead& lead : LeadsOf(stripped)) {
    const std::set<std::string>& outputs = lead.origin.outputs;
    const bool is_copy = lead.origin.only_in_debug_info();
    (is_copy || lead.IsAutotuner() ? aside : others).insert(outputs.begin(), outputs.end());
    if (is_copy) copies.insert(outputs.begin(), outputs.end());
    if (lead.IsAutotuner()) tuned.push_back(std::move(lead));
  }
  for (const std::string& name : others) {
    aside.erase(name);
    copies.erase(name);
  }

  const DebugInfoExplainer debug_info(evidence, std::move(copies), lab);
  ExpectAutotunerTrials(stripped, tuned, lab);
  debug_info.ExpectTrials();
  RETURN_IF_ERROR(ExplainCode({evidence.job, rules.Untuned(aside), evidence.runs}, lab, findings));
  ASSIGN_OR_RETURN(const std::vector<UntunedRuns> untuned,
                   ExplainAutotuners(stripped, tuned, lab, findings));
  for (const UntunedRuns& each : untuned)
    RETURN_IF_ERROR(ExplainHidden(each, rules, aside, lab, findings));
  return debug_info.Explain(findings);
}

}  // namespace

absl::StatusOr<std::vector<Finding>> LocateDifferences(const Evidence& evidence) {
  std::vector<Finding> findings;
  RETURN_IF_ERROR(AddPending(evidence, "", findings));
  return findings;
}

absl::StatusOr<std::vector<Finding>> ExplainDifferences(const Evidence& evidence, Lab& lab) {
  std::vector<Finding> findings;
  const absl::Status status = Experiment(evidence, lab, findings);
  if (!status.ok() || findings.empty())
    RETURN_IF_ERROR(AddPending(evidence, std::string(status.message()), findings));
  // The search may have been about to find a further cause in a unit that is listed already.
  if (!status.ok() && !findings.empty() && std::ranges::none_of(findings, &Finding::pending))
    absl::StrAppend(&findings.back().evidence, "; before further causes were ruled out, ",
                    status.message());
  for (Finding& finding : findings) DescribeSites(lab, *evidence.job, finding);
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair(finding.importance, !finding.cause.has_value());
  });
  return findings;
}

}  // namespace lockstep::engine::explain
