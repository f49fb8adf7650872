#include "compiler_core/workflows/common/merging.h"

#include "findings/identity.h"

namespace lockstep::engine {

void AddPart(const v1::Check& part, int first_run, Work work, v1::Check& whole) {
  const int earlier = whole.findings_size();
  for (v1::Finding finding : part.findings()) {
    if (std::any_of(whole.findings().begin(), whole.findings().begin() + earlier,
                    [&](const v1::Finding& each) { return findings::IsDuplicate(each, finding); }))
      continue;
    for (uint32_t& witness : *finding.mutable_witnesses()) witness += first_run;
    *whole.add_findings() = std::move(finding);
  }
  whole.mutable_experiments()->MergeFrom(part.experiments());
  AddNew(part.request().hidden(), *whole.mutable_request()->mutable_hidden());
  if (work == Work::kRepeated) {
    whole.set_tests_unreached(std::max(whole.tests_unreached(), part.tests_unreached()));
    return;
  }
  whole.set_units_compared(whole.units_compared() + part.units_compared());
  whole.set_stages_compared(whole.stages_compared() + part.stages_compared());
  whole.set_outputs_compared(whole.outputs_compared() + part.outputs_compared());
  whole.set_tests_run(whole.tests_run() + part.tests_run());
  whole.set_tests_skipped(whole.tests_skipped() + part.tests_skipped());
  whole.set_tests_unreached(whole.tests_unreached() + part.tests_unreached());
}

}  // namespace lockstep::engine
