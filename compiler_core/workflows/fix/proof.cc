#include "compiler_core/workflows/fix/proof.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler_core/engine.h"
#include "compiler_core/workflows/common/recorder.h"
#include "proto/messages.h"
#include "re2/re2.h"

namespace lockstep::engine::fix {
namespace {

// A check of four runs has one more.
constexpr int kPlainRuns = 2;

int MostOutputs(const v1::Check& check) {
  int most = 0;
  for (const v1::Run& run : check.runs()) most = std::max(most, run.outputs_size());
  return most;
}

}  // namespace

bool Fails(const v1::Finding& finding) { return !IsWarning(finding.kind()); }

v1::CheckRequest RequestToProve(const v1::Check& check, v1::CheckRequest request) {
  std::set<int> witnesses;
  for (const v1::Finding& finding : check.findings()) {
    if (!Fails(finding)) continue;
    for (const int run : WitnessesOf(check, &finding)) witnesses.insert(run);
  }
  request.clear_repeats();
  request.clear_fix();
  RepeatFirst(check, {witnesses.begin(), witnesses.end()}, request);
  std::set<std::string> targets;
  for (v1::Run plain : std::vector(request.repeats().begin(), request.repeats().end())) {
    for (const Dimension dimension : AllDimensions()) {
      if (DiffersBetweenRuns(dimension) &&
          std::ranges::count(check.varied(), NameOf(dimension)) != 0)
        (*plain.mutable_conditions())[std::string(NameOf(dimension))] = kSystemValue;
    }
    if (!targets.insert(plain.target()).second) continue;
    for (int i = 0; i < kPlainRuns; ++i) *request.add_repeats() = plain;
  }
  if (request.runs() != 0) request.set_runs(std::min<uint32_t>(request.runs() + kPlainRuns, 1000));
  return request;
}

std::string FailureIn(std::string_view message) {
  // A build tool's own last words only say that something has failed.
  static const LazyRE2 kError = {"(?i)error:|exception", RE2::Latin1};
  std::string_view best;
  for (const std::string_view line : absl::StrSplit(message, '\n', absl::SkipWhitespace())) {
    if (RE2::PartialMatch(line, *kError) || !RE2::PartialMatch(best, *kError)) best = line;
  }
  return absl::StrCat("the command fails", best.empty() ? "" : " with: ", best);
}

std::string LostWork(const v1::Check& before, const v1::Check& after) {
  if (after.verdict() == v1::Check::COMPILE_FAILED)
    return FailureIn(after.findings().empty() ? "" : after.findings(0).message());
  if (!RunsAgreed(after.verdict()) && after.verdict() != v1::Check::NONDETERMINISTIC &&
      after.verdict() != v1::Check::TARGETS_DIFFER)
    return after.summary();
  for (const v1::FailedTest& test : after.failed_tests()) {
    if (std::ranges::count(before.failed_tests(), test.id(), &v1::FailedTest::id) == 0)
      return absl::StrCat("the test ", test.id(), " no longer passes");
  }
  if (after.tests_run() < before.tests_run() || after.tests_skipped() > before.tests_skipped())
    return "fewer tests run";
  const auto has_more = [&](const v1::Run& run) {
    return run.outputs().empty() || run.outputs_size() > MostOutputs(after);
  };
  return std::ranges::all_of(before.runs(), has_more) && MostOutputs(before) != 0
             ? "there are fewer outputs"
             : "";
}

std::string VaryWithoutCauses(const v1::Check& check) {
  Dimensions causes;
  for (const v1::Finding& finding : check.findings()) {
    if (!Fails(finding)) continue;
    const auto cause = std::ranges::find(AllDimensions(), finding.cause(), CauseOf);
    if (cause == AllDimensions().end() || DiffersBetweenRuns(*cause)) return "";
    causes.insert(*cause);
  }
  std::string vary = causes.empty() ? "" : check.request().vary();
  for (const Dimension cause : causes) absl::StrAppend(&vary, ",-", NameOf(cause));
  return vary;
}

}  // namespace lockstep::engine::fix
