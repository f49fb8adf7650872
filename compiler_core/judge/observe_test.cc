// From hand-built runs to a verdict: which outputs are selected, and which gaps are found.

#include "compiler_core/judge/observe.h"

#include <gtest/gtest.h>

#include <functional>

#include "compiler_core/judge/fake_run.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

using v1::Check;
using Names = std::set<std::string>;
using Kinds = std::set<Gap::Kind>;

struct Result {
  Check::Verdict verdict;
  // The outputs of the first run.
  Names outputs;
  Kinds hiding_gaps;
  Kinds harmless_gaps;
};

// Judges two runs. `command` is called for each, with "0" or "1".
Result JudgeTwoRuns(const std::function<void(FakeRun&, const std::string&)>& command,
                    const std::vector<std::string>& wanted = {},
                    const std::vector<std::string>& ignored = {}) {
  std::vector<Run> runs;
  for (const char* number : {"0", "1"}) {
    FakeRun run;
    command(run, number);
    runs.push_back(run.Finish());
  }
  OutputRules rules("/tree", wanted, ignored);
  rules.Reconcile(runs);
  const Ruling ruling = Judge(GatherFacts(rules, runs));
  Result result{ruling.verdict};
  for (const auto& [name, output] : rules.Select(*runs[0])) result.outputs.insert(name);
  for (const Gap& gap : ruling.gaps)
    (gap.hides_output() ? result.hiding_gaps : result.harmless_gaps).insert(gap.kind());
  return result;
}

void BuildWithLog(FakeRun& run, const std::string& number) {
  run.Write(run.Start({"gcc", "-c", "a.c"}), "/tree/a.o", "code");
  run.Write(0, "/tree/build.log", number);
  run.Write(0, "/tree/CMakeCache.txt", number);
}

TEST(Observe, BookkeepingIsLeftOutAndTheReportSaysSo) {
  const Result result = JudgeTwoRuns(BuildWithLog);
  EXPECT_EQ(result.verdict, Check::DETERMINISTIC);
  EXPECT_EQ(result.outputs, Names{"a.o"});
  EXPECT_EQ(result.harmless_gaps, Kinds{Gap::NOT_COMPARED});
}

TEST(Observe, GlobsOverrideTheDefaultOutputs) {
  EXPECT_EQ(JudgeTwoRuns(BuildWithLog, {"*.log"}).verdict, Check::NONDETERMINISTIC);
  EXPECT_EQ(JudgeTwoRuns(BuildWithLog, {"a.o", "b.o"}).verdict, Check::NOTHING_COMPARED);
  EXPECT_EQ(JudgeTwoRuns(BuildWithLog, {}, {"*.o"}).verdict, Check::NOTHING_COMPARED);
}

TEST(Observe, ADeletedProductIsComparedThoughItsNameVaries) {
  for (const bool differs : {false, true}) {
    const Result result = JudgeTwoRuns([&](FakeRun& run, const std::string& number) {
      const std::string object = "/tree/x" + number + ".o";
      const int compiler = run.Start({"gcc", "-c", "a.c", "-o", object});
      run.Delete(0, run.Write(compiler, object, differs ? number : "code"));
    });
    EXPECT_EQ(result.outputs, Names{"*.o (from a.c)"});
    EXPECT_EQ(result.verdict, differs ? Check::NONDETERMINISTIC : Check::DETERMINISTIC);
  }
}

TEST(Observe, AProgramPairsWhicheverTestCompiledIt) {
  const Result result = JudgeTwoRuns([](FakeRun& run, const std::string& number) {
    run.Compile({.name = "own", .test = "first"}, "code");
    run.Compile({.name = "shared", .test = "test" + number}, "code");
  });
  EXPECT_EQ(result.outputs, (Names{"code of own@00000000 in first", "code of shared@00000000"}));
  EXPECT_EQ(result.verdict, Check::DETERMINISTIC);
}

TEST(Observe, ACacheKeyWithoutCodeIsNoPass) {
  const Result result = JudgeTwoRuns([](FakeRun& run, const std::string& /*number*/) {
    run.Compile({.name = "kernel"}, "key", FileVersion::Kind::kCacheKey);
  });
  EXPECT_EQ(result.verdict, Check::INCOMPLETE);
  EXPECT_EQ(result.hiding_gaps, Kinds{Gap::PROBE_FAILED});
}

TEST(Observe, AServerIsAGapUnlessTheRunStartedIt) {
  for (const bool is_own : {false, true}) {
    const Result result = JudgeTwoRuns([&](FakeRun& run, const std::string& /*number*/) {
      run.Write(0, "/tree/out", "code");
      run.trace().called.insert({"127.0.0.1", 4226});
      if (is_own) run.trace().served.insert({"0.0.0.0", 4226});
    });
    EXPECT_EQ(result.hiding_gaps, is_own ? Kinds() : Kinds{Gap::DAEMON});
  }
}

TEST(Observe, AStaticProgramBlocksAPassOnlyIfItReachesAnOutput) {
  for (const bool reaches : {false, true}) {
    const Result result = JudgeTwoRuns([&](FakeRun& run, const std::string& /*number*/) {
      const int output = run.Write(0, "/tree/out", "code");
      const int log = run.Write(0, "/tree/build.log", "text");
      run.trace().unseen_programs = {"/bin/static"};
      run.trace().uncontrolled_calls.push_back({.program = "/bin/static",
                                                .caller = 0,
                                                .output = wire::Event::kRedirected,
                                                .output_file = reaches ? output : log});
    });
    EXPECT_EQ(result.hiding_gaps, reaches ? Kinds{Gap::UNCONTROLLED_PROGRAM} : Kinds());
    EXPECT_EQ(result.harmless_gaps.contains(Gap::UNCONTROLLED_PROGRAM), !reaches);
  }
}

TEST(Observe, AMissingOutputIsADifferenceUnlessAFlakyTestAccountsForIt) {
  for (const bool flaky : {false, true}) {
    const Result result = JudgeTwoRuns([&](FakeRun& run, const std::string& number) {
      run.Write(0, "/tree/always", "code");
      if (number == "0") run.Write(0, "/tree/sometimes", "code");
      run.record().reports.tests["test"] =
          flaky && number == "1" ? TestOutcome::kFailed : TestOutcome::kPassed;
    });
    EXPECT_EQ(result.verdict, flaky ? Check::INCOMPLETE : Check::NONDETERMINISTIC);
    EXPECT_EQ(result.hiding_gaps.contains(Gap::NOT_COMPARED), flaky);
  }
}

}  // namespace
}  // namespace lockstep::engine
