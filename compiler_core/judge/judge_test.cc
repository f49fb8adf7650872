#include "compiler_core/judge/judge.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

using v1::Check;

Artifact File(std::string digest) { return {.digest = std::move(digest), .size = 1}; }

Facts Agreeing(int runs = 2) {
  return {.runs = std::vector<Observation>(runs, {.artifacts = {{"a.o", File("1")}}}),
          .why_no_output = "no output"};
}

Gap Daemon() { return HidingGap(Gap::DAEMON, "a daemon was called"); }

PartRuling Part(Check::Verdict verdict, std::vector<Gap> gaps = {}) {
  return {"part", {verdict, "its summary", std::move(gaps)}};
}

TEST(Judge, PassesRunsThatAgree) {
  const Ruling ruling = Judge(Agreeing(4));
  EXPECT_EQ(ruling.verdict, Check::DETERMINISTIC);
  EXPECT_EQ(ruling.summary, "4 runs gave the same a.o");
}

TEST(Judge, NeedsTwoRuns) {
  EXPECT_EQ(Judge(Agreeing(0)).verdict, Check::ERROR);
  EXPECT_EQ(Judge(Agreeing(1)).verdict, Check::ERROR);
}

TEST(Judge, NamesWhatDiffers) {
  Facts facts = Agreeing(3);
  facts.runs[2].artifacts["a.o"].executable = true;
  EXPECT_EQ(Judge(facts).summary, "3 runs gave 2 different a.o");
  facts.runs[2].artifacts.clear();
  EXPECT_EQ(Judge(facts).summary, "only 2 of 3 runs wrote a.o");
  facts.runs[1].artifacts["b.o"] = File("2");
  EXPECT_EQ(Judge(facts).summary, "3 runs differ in a.o, b.o");
  facts.runs[0].succeeded = false;
  EXPECT_EQ(Judge(facts).summary, "the command failed in 1 of 3 runs");
}

TEST(Judge, CountsPrograms) {
  Facts facts = Agreeing();
  for (Observation& run : facts.runs) {
    run.artifacts["code of f"] = {.digest = "f", .size = 1, .program = "f"};
    run.artifacts["code of g"] = {.digest = "g", .size = 1, .program = "g"};
  }
  facts.runs[1].artifacts["code of g"].digest = "other";
  EXPECT_EQ(Judge(facts).summary, "2 runs differ in 1 of 2 programs");
}

TEST(Judge, AGapThatCouldHideADifferenceIsNoPass) {
  Facts facts = Agreeing();
  facts.gaps = {HarmlessGap(Gap::SKIPPED_TESTS, "1 test was skipped")};
  EXPECT_EQ(Judge(facts).verdict, Check::DETERMINISTIC);
  facts.gaps.insert(facts.gaps.end(), {Daemon(), Daemon(), HidingGap(Gap::WARM_CACHE, "warm")});
  const Ruling ruling = Judge(facts);
  EXPECT_EQ(ruling.verdict, Check::INCOMPLETE);
  EXPECT_EQ(ruling.summary, "2 runs gave the same a.o, but a daemon was called (and 1 more gap)");
  ASSERT_EQ(ruling.gaps.size(), 3);
  EXPECT_EQ(ruling.gaps[2].kind(), Gap::SKIPPED_TESTS);
}

TEST(Judge, AllowingOneKindOfGapAllowsNoOther) {
  Facts facts = Agreeing();
  facts.gaps = {Daemon(), HidingGap(Gap::WARM_CACHE, "warm")};
  facts.allowed_gaps = {Gap::DAEMON};
  EXPECT_EQ(Judge(facts).summary, "2 runs gave the same a.o, but warm");
  facts.allowed_gaps.insert(Gap::WARM_CACHE);
  const Ruling ruling = Judge(facts);
  EXPECT_EQ(ruling.verdict, Check::DETERMINISTIC);
  EXPECT_TRUE(std::ranges::all_of(ruling.gaps, &Gap::allowed));
}

TEST(Judge, GapsDoNotWeakenADifferenceUnlessTheInputWasMissing) {
  Facts facts = Agreeing();
  facts.runs[1].artifacts["a.o"] = File("2");
  facts.gaps = {Daemon()};
  EXPECT_EQ(Judge(facts).verdict, Check::NONDETERMINISTIC);
  facts.gaps.push_back(HidingGap(Gap::STANDARD_INPUT, "no input"));
  EXPECT_EQ(Judge(facts).verdict, Check::INCOMPLETE);
}

TEST(Judge, NothingAndEmptyFilesProveNothing) {
  Facts facts = Agreeing();
  facts.lacks_named_output = true;
  EXPECT_EQ(Judge(facts).summary, "no output");
  facts.lacks_named_output = false;
  for (Observation& run : facts.runs) run.artifacts["a.o"].size = 0;
  EXPECT_EQ(Judge(facts).verdict, Check::NOTHING_COMPARED);
  facts.outputs_are_named = true;
  EXPECT_EQ(Judge(facts).verdict, Check::DETERMINISTIC);
  for (Observation& run : facts.runs) run.artifacts.clear();
  EXPECT_EQ(Judge(facts).verdict, Check::NOTHING_COMPARED);
}

TEST(Judge, FailuresUnfinishedSuitesAndStrictWarningsAreNoPass) {
  Facts facts = Agreeing();
  facts.failing_warning = "IR differed on the way";
  EXPECT_EQ(Judge(facts).verdict, Check::NONDETERMINISTIC);
  facts.why_unfinished = "1 of 2 tests were not reached";
  EXPECT_EQ(Judge(facts).verdict, Check::ERROR);
  for (Observation& run : facts.runs) run.succeeded = false;
  EXPECT_EQ(Judge(facts).verdict, Check::COMPILE_FAILED);
}

TEST(Judge, NoSingleFlawInAnyRunPasses) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    Observation model;
    const size_t files = 1 + random() % 5;
    for (size_t i = 0; i < files; ++i) model.artifacts[std::to_string(i)] = File("same");
    Facts facts{.runs = std::vector(2 + random() % 4, model)};
    ASSERT_EQ(Judge(facts).verdict, Check::DETERMINISTIC) << seed;
    Observation& run = facts.runs[random() % facts.runs.size()];
    const std::string name = std::to_string(random() % files);
    switch (seed % 6) {
      case 0:
        run.artifacts[name].digest = "other";
        break;
      case 1:
        run.artifacts.erase(name);
        break;
      case 2:
        run.artifacts["extra"] = File("same");
        break;
      case 3:
        run.artifacts[name].is_link = true;
        break;
      case 4:
        run.succeeded = false;
        break;
      default:
        facts.gaps = {HidingGap(static_cast<Gap::Kind>(random() % Gap::Kind_ARRAYSIZE), "gap")};
    }
    ASSERT_NE(Judge(facts).verdict, Check::DETERMINISTIC) << seed;
  }
}

TEST(Combine, PassesOnlyIfEveryPartDoes) {
  for (int value = 0; value < Check::Verdict_ARRAYSIZE; ++value) {
    const auto verdict = static_cast<Check::Verdict>(value);
    const std::vector parts = {Part(Check::DETERMINISTIC), Part(verdict)};
    EXPECT_EQ(Combine(parts, Split::kSameWork, "all agree").verdict, verdict);
  }
  EXPECT_EQ(Combine({}, Split::kSameWork, "").verdict, Check::ERROR);
}

TEST(Combine, ADifferenceComesBeforeAnErrorAndAGap) {
  const std::vector parts = {Part(Check::INCOMPLETE, {Daemon()}), Part(Check::ERROR),
                             Part(Check::NONDETERMINISTIC)};
  const Ruling ruling = Combine(parts, Split::kSameWork, "");
  EXPECT_EQ(ruling.verdict, Check::NONDETERMINISTIC);
  EXPECT_EQ(ruling.summary, "part: its summary");
  EXPECT_EQ(ruling.gaps.size(), 1);
}

TEST(Combine, AShardMayCompileNothingButKeepsItsGaps) {
  std::vector parts = {Part(Check::NOTHING_COMPARED), Part(Check::NOTHING_COMPARED)};
  EXPECT_EQ(Combine(parts, Split::kSharedTests, "").verdict, Check::NOTHING_COMPARED);
  parts[1] = Part(Check::DETERMINISTIC);
  EXPECT_EQ(Combine(parts, Split::kSharedTests, "").verdict, Check::DETERMINISTIC);
  parts[0].ruling.gaps = {Daemon()};
  const Ruling ruling = Combine(parts, Split::kSharedTests, "the shards agree");
  EXPECT_EQ(ruling.verdict, Check::INCOMPLETE);
  EXPECT_EQ(ruling.summary, "the shards agree, but a daemon was called");
}

TEST(Combine, AGapOfSeveralTargetsIsGivenOnce) {
  Check own;
  Ruling{Check::INCOMPLETE, "", {Daemon()}}.WriteTo(own);
  const std::vector parts = {RulingOf("a", own, "sm_90"), RulingOf("b", own, "gfx942")};
  const Ruling ruling = Combine(parts, Split::kSameWork, "");
  ASSERT_EQ(ruling.gaps.size(), 1);
  EXPECT_EQ(ruling.gaps[0].targets_size(), 2);
}

}  // namespace
}  // namespace lockstep::engine
