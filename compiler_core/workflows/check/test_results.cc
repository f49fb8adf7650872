#include "compiler_core/workflows/check/test_results.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/failure/invalid_ir.h"

namespace lockstep::engine {
namespace {

constexpr int kMostValidatedTests = 4;

std::string Describe(const explain::Failure& failure) {
  const Blame& blame = failure.blame;
  std::string text =
      absl::StrCat(blame.unit.name, " (", blame.unit.variant, ") failed in ", blame.stage);
  for (const std::string& line : failure.rejected_lines) absl::StrAppend(&text, "\n", line);
  return text;
}

}  // namespace

void RecordTests(const explain::Evidence& evidence, v1::Check& check) {
  std::map<std::string, std::set<TestOutcome>> outcomes;
  std::map<std::string, std::string> reasons;
  for (const Run& run : evidence.runs) {
    bool failures = false;
    for (const auto& [test, outcome] : run->reports.tests) {
      outcomes[test].insert(outcome);
      failures = failures || outcome == TestOutcome::kFailed;
    }
    if (!failures) continue;
    for (const explain::Failure& failure : explain::FailedPrograms(*run, evidence.job->directory))
      reasons.emplace(failure.blame.unit.test, Describe(failure));
  }
  for (const auto& [test, seen] : outcomes) {
    if (seen.contains(TestOutcome::kUnreached)) {
      check.set_tests_unreached(check.tests_unreached() + 1);
    } else if (!seen.contains(TestOutcome::kSkipped)) {
      check.set_tests_run(check.tests_run() + 1);
    }
    if (seen.contains(TestOutcome::kSkipped)) check.set_tests_skipped(check.tests_skipped() + 1);
    if (!seen.contains(TestOutcome::kFailed)) continue;
    v1::FailedTest& failed = *check.add_failed_tests();
    failed.set_id(ValidUtf8(test));
    failed.set_flaky(seen.contains(TestOutcome::kPassed));
    failed.set_reason(ValidUtf8(reasons[test]));
  }
}

void ExplainFailedTests(const explain::Evidence& evidence, explain::Lab& lab, v1::Check& check) {
  if (check.failed_tests().empty()) return;
  const RunRecord& run = *evidence.runs[0];
  int examined = 0;
  for (explain::Failure& failure : explain::FailedPrograms(run, evidence.job->directory)) {
    Blame& blame = failure.blame;
    auto& tests = *check.mutable_failed_tests();
    const auto test = std::ranges::find(tests, blame.unit.test, &v1::FailedTest::id);
    if (test == tests.end() || run.trace.CompileAt(failure.process) == nullptr) continue;
    if (++examined > kMostValidatedTests) break;
    // The verdict does not depend on this experiment, so an error only leaves the reason shorter.
    if (explain::BlameInvalidIr(evidence.job, run.conditions, lab, blame).value_or(false)) {
      absl::StrAppend(
          test->mutable_reason(),
          ValidUtf8(absl::StrCat("\nINVALID_IR after ", blame.stage, "; ", blame.detail)));
    }
  }
}

}  // namespace lockstep::engine
