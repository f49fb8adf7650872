#include "compiler_core/run/conditions.h"

#include <gmock/gmock.h>

#include "absl/time/time.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine {
namespace {

using enum Dimension;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kNow = 1'800'000'000;

Dimensions Parse(std::string_view list) { return *ParseDimensions(list, {kHeap, kTime}); }

TEST(Dimensions, ListsAddAndSubtract) {
  EXPECT_THAT(Parse("pid, heap"), ElementsAre(kProcessId, kHeap));
  EXPECT_THAT(Parse("-time"), ElementsAre(kHeap));
  EXPECT_THAT(Parse("none"), ElementsAre());
  EXPECT_EQ(Parse("run,host,history,block-order"), AllDimensions());
  EXPECT_EQ(Parse("run,host"), Parse("all"));
  EXPECT_EQ(Parse("all,history,block-order"), AllDimensions());
  EXPECT_EQ(Parse("all,-path").size(), kDimensionCount - 3);
  for (const Dimension dimension : AllDimensions()) {
    EXPECT_THAT(Parse(NameOf(dimension)), ElementsAre(dimension));
  }
}

TEST(Dimensions, AMistakeIsNamed) {
  EXPECT_THAT(ParseDimensions("run,heep", {}).status().message(), HasSubstr("'heep'"));
  EXPECT_FALSE(ParseDimensions("run,,pid", {}).ok());
}

TEST(Conditions, TheFirstTwoRunsAreOpposite) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const ConditionSource source{.seed = seed, .varied = AllDimensions(), .now = kNow};
    const Conditions first = source.ForRun(0, 4);
    const Conditions second = source.ForRun(1, 4);
    for (const Dimension dimension : AllDimensions()) {
      ASSERT_EQ(first[dimension] == second[dimension],
                dimension == kBlockOrder || dimension == kLeftovers)
          << NameOf(dimension) << " " << seed;
      ASSERT_NE(first[dimension], kSystemValue);
    }
    ASSERT_EQ(SeedOf(first[kHeap]), SeedOf(second[kHeap]));
    ASSERT_EQ(OrderOf(first[kHashSeed]), Order::kAscending);
    ASSERT_EQ(OrderOf(second[kHashSeed]), Order::kDescending);
    ASSERT_EQ(OrderOf(source.ForRun(2, 4)[kHashSeed]), Order::kPlain);
    ASSERT_GT(first[kTime], kNow);
    for (const char* field : {"%Y", "%m", "%d", "%H", "%M", "%S"}) {
      const auto shown = [&](const Conditions& conditions) {
        return absl::FormatTime(field,
                                absl::FromUnixSeconds(static_cast<int64_t>(conditions[kTime])),
                                absl::UTCTimeZone());
      };
      ASSERT_NE(shown(first), shown(second)) << field << " " << seed;
    }
  }
}

TEST(Conditions, WhatIsNotVariedIsHeldOrLeft) {
  const ConditionSource source{.seed = 1, .varied = {kProcessId}, .left = {kTime}, .now = kNow};
  for (int index = 1; index < 16; ++index) {
    const Conditions conditions = source.ForRun(index, 16);
    EXPECT_EQ(conditions.With(kProcessId, 0), source.ForRun(0, 16).With(kProcessId, 0));
    EXPECT_EQ(conditions[kTime], kSystemValue);
  }
}

TEST(Conditions, OneOfThreeOrMoreRunsKeepsTheSystemsHeap) {
  const ConditionSource source{.seed = 1, .varied = AllDimensions(), .now = kNow};
  for (int count = 2; count < 9; ++count) {
    int kept = 0;
    for (int index = 0; index < count; ++index)
      kept += source.ForRun(index, count)[kHeap] == kSystemValue ? 1 : 0;
    EXPECT_EQ(kept, count > 2 ? 1 : 0);
  }
}

TEST(Conditions, TheFourthRunLeavesToTheSystemAllThatDiffersOnOneMachine) {
  const ConditionSource source{.seed = 1, .varied = AllDimensions(), .now = kNow};
  const Dimensions run_class = ParseDimensions("run", {}).value();
  for (const Dimension dimension : AllDimensions()) {
    EXPECT_EQ(source.ForRun(3, 4)[dimension] == kSystemValue, run_class.contains(dimension))
        << NameOf(dimension);
  }
}

TEST(ReplacePath, ReplacesWholePathsOnly) {
  const auto moved = [](std::string_view text) { return ReplacePath(text, "/src/app", "/new"); };
  EXPECT_EQ(moved("-I/src/app/include --root=/src/app"), "-I/new/include --root=/new");
  EXPECT_EQ(moved("cd '/src/app';/bin:/src/app"), "cd '/new';/bin:/new");
  EXPECT_EQ(moved("/src/app2 /old/src/app /src/app.o /a/-b/src/app"),
            "/src/app2 /old/src/app /src/app.o /a/-b/src/app");
}

}  // namespace
}  // namespace lockstep::engine
