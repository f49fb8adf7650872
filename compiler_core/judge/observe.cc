#include "compiler_core/judge/observe.h"

#include "absl/strings/str_cat.h"
#include "compiler_core/judge/run_gaps.h"

namespace lockstep::engine {
namespace {

std::vector<Observation> Observe(const OutputRules& rules, std::span<const Run> runs) {
  std::vector<Observation> observations;
  for (const Run& run : runs) {
    observations.push_back(ObservationOf(rules.Select(*run)));
    observations.back().succeeded = run->succeeded();
  }
  return observations;
}

std::string WhyNoOutput(const OutputRules& rules, const RunRecord& run,
                        const std::set<std::string>& unmatched) {
  if (run.reports.suite && run.reports.tests.empty())
    return absl::StrCat(run.reports.suite->runner, " selected no test");
  if (rules.sources_only()) {
    return "no Python or run-time compiler generated code, and --sources-only compares nothing "
           "else";
  }
  std::string reason =
      unmatched.empty()
          ? "the command wrote no output"
          : absl::StrCat("the command wrote nothing that matches --output ", SomeOf(unmatched));
  if (const std::set<std::string> others = rules.LeftOut(run); !others.empty())
    return absl::StrCat(reason, "; it did write ", SomeOf(others), ", which --output can name");
  if (rules.by_default() && run.files.contains("-") && run.files.at("-").digest.size != 0)
    reason += "; to compare its standard output, add --output -";
  return reason;
}

}  // namespace

bool AllAgree(const OutputRules& rules, std::span<const Run> runs) {
  return Agree(Observe(rules, runs));
}

Facts GatherFacts(const OutputRules& rules, std::span<const Run> runs,
                  const std::set<std::string>& excused_tests) {
  const std::set<std::string> unmatched = rules.Unmatched(runs);
  return {.runs = Observe(rules, runs),
          .gaps = FindGaps(rules, runs, excused_tests),
          .outputs_are_named = !rules.by_default(),
          .lacks_named_output = !unmatched.empty(),
          .why_no_output = WhyNoOutput(rules, *runs[0], unmatched)};
}

}  // namespace lockstep::engine
