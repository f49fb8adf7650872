#include "compiler_core/explain/explainer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/processes.h"
#include "compiler_core/explain/tests.h"

namespace lockstep::engine::explain {
namespace {

// The traces show that an autotuner chose differently, so this finding needs no experiment.
absl::Status AddAutotuner(const Evidence& evidence, const Lead& lead,
                          std::vector<Finding>& findings) {
  ASSIGN_OR_RETURN(Finding finding,
                   Unexplained(evidence, lead,
                               "another configuration was the fastest, which is no pass's fault"));
  finding.autotuned = true;
  finding.cure.text = "give the kernel one configuration, or keep the autotuner's results";
  AddOrGroup(std::move(finding), findings);
  return absl::OkStatus();
}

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
    if (lead.IsAutotuner()) {
      RETURN_IF_ERROR(AddAutotuner(evidence, lead, findings));
      continue;
    }
    ASSIGN_OR_RETURN(Finding finding, Unexplained(evidence, lead, why));
    finding.pending = true;
    AddOrGroup(std::move(finding), findings);
  }
  return absl::OkStatus();
}

absl::Status Experiment(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings) {
  RETURN_IF_ERROR(ExplainSplit(evidence, lab, findings));
  std::vector<Lead> leads = LeadsOf(evidence);
  for (const Lead& lead : leads) {
    if (lead.IsAutotuner()) RETURN_IF_ERROR(AddAutotuner(evidence, lead, findings));
  }
  if (std::erase_if(leads, std::mem_fn(&Lead::IsAutotuner)) != 0 && leads.empty())
    return absl::OkStatus();
  const bool by_test = std::ranges::any_of(
      leads, [](const Lead& lead) { return lead.IsProgram() || !lead.blame.unit.test.empty(); });
  return by_test ? ExplainByTest(evidence, leads, lab, findings)
                 : ExplainProcesses(evidence, lab, findings);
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
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair(finding.importance, !finding.cause.has_value());
  });
  return findings;
}

}  // namespace lockstep::engine::explain
