#include "compiler_core/explain/autotuners.h"

#include <algorithm>

#include "base/status_macros.h"
#include "compiler_core/explain/remedy/remedies.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine::explain {
namespace {

std::vector<Remedy> RemediesFor(const Lead& lead) {
  return RemediesOfAutotuning(StepOf(lead.origin.runs[0]->trace, lead.origin.author(0)));
}

// An autotuner often has just two candidates, as an order has.
std::vector<Trial> TrialsFor(const Remedy& remedy, const Evidence& evidence, const Lab& lab) {
  return TrialsOf(remedy, evidence.job, ConditionsToVerify(lab.source(), kRunsForOrders));
}

absl::StatusOr<Cure> FindSetting(const Evidence& evidence, const Lead& lead, Lab& lab, Cure cure) {
  for (const Remedy& remedy : RemediesFor(lead)) {
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab.Try(TrialsFor(remedy, evidence, lab), "verify: " + remedy.text));
    const auto remains = [&](const Lead& other) {
      return other.IsAutotuner() && other.blame.tool == lead.blame.tool;
    };
    if (std::ranges::all_of(runs, &RunRecord::succeeded) &&
        std::ranges::none_of(LeadsOf({evidence.job, evidence.rules, runs}), remains))
      return Cure{remedy.text, kRunsForOrders, cure.failed, remedy.change};
    cure.failed.push_back(remedy.text);
  }
  return cure;
}

}  // namespace

absl::StatusOr<Finding> AutotunerFinding(const Evidence& evidence, const Lead& lead) {
  ASSIGN_OR_RETURN(Finding finding,
                   Unexplained(evidence, lead,
                               "another configuration was the fastest, which is no pass's fault"));
  finding.autotuned = true;
  finding.cure.text = "give the kernel one configuration, or keep the autotuner's results";
  return finding;
}

bool HasSettingToTry(const Lead& lead) { return !RemediesFor(lead).empty(); }

void ExpectAutotunerTrials(const Evidence& evidence, std::span<const Lead> leads, Lab& lab) {
  if (leads.empty()) return;
  const std::vector<Remedy> remedies = RemediesFor(leads[0]);
  if (!remedies.empty())
    lab.Expect(TrialsFor(remedies[0], evidence, lab), "verify: " + remedies[0].text);
}

absl::Status ExplainAutotuners(const Evidence& evidence, std::span<const Lead> leads, Lab& lab,
                               std::vector<Finding>& findings) {
  absl::Status status;
  for (const Lead& lead : leads) {
    ASSIGN_OR_RETURN(Finding finding, AutotunerFinding(evidence, lead));
    if (status.ok()) {
      const absl::StatusOr<Cure> cure = FindSetting(evidence, lead, lab, finding.cure);
      status = cure.status();
      finding.cure = cure.value_or(finding.cure);
    }
    finding.pending = !status.ok() && HasSettingToTry(lead);
    AddOrGroup(std::move(finding), findings);
  }
  return status;
}

}  // namespace lockstep::engine::explain
