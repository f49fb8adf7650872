#include "compiler_core/test_results.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "compiler_core/explain/failure.h"

namespace lockstep {
namespace {

std::string Describe(const Failure& failure) {
  const Blame& blame = failure.blame;
  std::string text =
      absl::StrCat(blame.unit.name, " (", blame.unit.variant, ") failed in ", blame.stage);
  for (const std::string& line : failure.rejected_lines) absl::StrAppend(&text, "\n", line);
  return text;
}

}  // namespace

void RecordTests(const Evidence& evidence, v1::Check& check) {
  std::map<std::string, std::set<TestOutcome>> outcomes;
  std::map<std::string, std::string> reasons;
  for (const Run& run : evidence.runs) {
    bool failures = false;
    for (const auto& [test, outcome] : run->tests) {
      outcomes[test].insert(outcome);
      failures = failures || outcome == TestOutcome::kFailed;
    }
    if (!failures) continue;
    for (const Failure& failure : FailedPrograms(*run, evidence.job->directory))
      reasons.emplace(failure.blame.unit.test, Describe(failure));
  }
  for (const auto& [test, seen] : outcomes) {
    if (seen.contains(TestOutcome::kUnreached)) {
      check.set_tests_unreached(check.tests_unreached() + 1);
    } else if (!seen.contains(TestOutcome::kSkipped)) {
      check.set_tests_run(check.tests_run() + 1);
    }
    if (!seen.contains(TestOutcome::kFailed)) continue;
    v1::FailedTest& failed = *check.add_failed_tests();
    failed.set_id(ValidUtf8(test));
    failed.set_flaky(seen.contains(TestOutcome::kPassed));
    failed.set_reason(ValidUtf8(reasons[test]));
  }
}

}  // namespace lockstep
