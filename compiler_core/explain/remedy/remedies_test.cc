// Verifying remedies against modelled compilers.

#include "compiler_core/explain/remedy/remedies.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "compiler_core/explain/lab/model_runner.h"

namespace lockstep::engine::explain {
namespace {

using enum Dimension;

// The output has the time, unless SOURCE_DATE_EPOCH is set, and whatever `more` gives. The result
// is the cure for the time, where experiments have confirmed the time and `others`.
Cure CureForTime(const ModelRunner::Model& more, const Dimensions& others = {}) {
  ModelRunner runner([&](const RunRequest& request, const Variables& variables) {
    return absl::StrCat(variables.contains("SOURCE_DATE_EPOCH") ? 0 : request.conditions[kTime],
                        " ", more(request, variables));
  });
  const ConditionSource source{.seed = 1, .varied = AllDimensions()};
  Lab lab(runner, source, [](const std::string&) {});
  const WatchedJob watched = ModelRunner::AsWatchedJob();
  std::vector<Cause> causes;
  const auto confirm = [&](Dimension dimension) {
    const Conditions base = source.Controlled(0);
    const std::vector<Run> runs =
        lab.Try(watched.job, std::array{base, base.With(dimension, source.Varied(dimension, 1))},
                "")
            .value();
    causes.push_back({dimension, {runs[0], runs[1]}});
  };
  confirm(kTime);
  std::ranges::for_each(others, confirm);
  RunTrace trace;
  trace.processes.push_back({.program = "/bin/generate"});
  return FindCure(lab, {watched,
                        causes[0],
                        causes,
                        {trace, 0, 0},
                        std::bind_front(&WatchedJob::Differ, &watched)})
      .value();
}

ModelRunner::Model Leak(Dimension dimension) {
  return [dimension](const RunRequest& request, const Variables& /*variables*/) {
    return absl::StrCat(request.conditions[dimension]);
  };
}

TEST(Remedies, OneThatCuresIsVerified) {
  const Cure cure = CureForTime([](const RunRequest&, const Variables&) { return ""; });
  EXPECT_EQ(cure.text, "set SOURCE_DATE_EPOCH=315532800");
  EXPECT_EQ(cure.runs, 4);
}

TEST(Remedies, ACauseThatWasNotFoundStillRefutesIt) {
  for (const Dimension dimension : {kProcessId, kHeap, kThreads, kPath, kLocale}) {
    const Cure cure = CureForTime(Leak(dimension));
    EXPECT_EQ(cure.runs, 0) << NameOf(dimension);
    EXPECT_EQ(cure.failed.size(), 1);
  }
}

TEST(Remedies, ADifferenceThatOnlyTheSystemMakesRefutesIt) {
  std::mt19937 random(1);
  const auto address = [&](const RunRequest& request, const Variables& /*variables*/) {
    return absl::StrCat(request.conditions[kHeap] == kSystemValue ? random() : 0);
  };
  EXPECT_EQ(CureForTime(address).runs, 0);
}

TEST(Remedies, NothingIsVerifiedWhilePlainRerunsStillDiffer) {
  const Cure cure = CureForTime(Leak(kProcessId), {kProcessId});
  EXPECT_EQ(cure.text, "set SOURCE_DATE_EPOCH=315532800; the output then still follows pid");
  EXPECT_EQ(cure.runs, 0);
}

TEST(Remedies, ACauseOfTheHostWithoutARemedyIsHeldAndNamed) {
  const Cure cure = CureForTime(Leak(kPath), {kPath});
  EXPECT_EQ(cure.text,
            "set SOURCE_DATE_EPOCH=315532800 (with path held, which the output still follows)");
  EXPECT_EQ(cure.runs, 4);
}

TEST(Remedies, ThoseOfTwoCausesAreVerifiedTogether) {
  const auto hash_seed = [](const RunRequest& /*request*/, const Variables& variables) {
    return variables.contains("PYTHONHASHSEED") ? variables.at("PYTHONHASHSEED") : "random";
  };
  const Cure cure = CureForTime(hash_seed, {kHashSeed});
  EXPECT_EQ(cure.text, "set SOURCE_DATE_EPOCH=315532800, and set PYTHONHASHSEED=0");
  EXPECT_EQ(cure.runs, 4);
}

}  // namespace
}  // namespace lockstep::engine::explain
