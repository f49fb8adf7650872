// The search against modelled compilers, which can have any mix of causes, thousands of times.

#include "compiler_core/explain/cause/causes.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "compiler_core/explain/lab/model_runner.h"

namespace lockstep::engine::explain {
namespace {

using enum Dimension;

using ConditionModel = std::function<std::string(const Conditions&)>;

// With `unheld`, the second witness is a run that holds nothing still.
Dimensions Named(uint64_t seed, const ModelRunner::Model& model, bool unheld = false) {
  ModelRunner runner(model);
  const ConditionSource source{.seed = seed, .varied = AllDimensions()};
  Lab lab(runner, source, [](const std::string&) {});
  const WatchedJob watched = ModelRunner::AsWatchedJob();
  const std::array pair = {source.Controlled(0), source.Controlled(1)};
  Dimensions named;
  const std::vector<Cause> causes =
      FindCauses(lab, watched, {pair[0], unheld ? source.Unheld(1) : pair[1]}, pair).value();
  for (const Cause& cause : causes) {
    EXPECT_TRUE(watched.Differ(cause.runs[0], cause.runs[1]));
    if (cause.dimension) named.insert(*cause.dimension);
  }
  return named;
}

Dimensions Named(uint64_t seed, const ConditionModel& model) {
  return Named(seed, [&](const RunRequest& request, const Variables& /*variables*/) {
    return model(request.conditions);
  });
}

// Where the stack begins: below the environment, and where the system chooses unless it is pinned.
uint64_t StackAddress(const RunRequest& request, const Variables& variables, std::mt19937& random) {
  uint64_t address = request.conditions[kHeap] == kSystemValue ? uint64_t{random()} << 12 : 0;
  for (const auto& [name, value] : variables) address -= name.size() + value.size() + 2;
  return address;
}

TEST(Causes, EverySetOfLeaksIsFoundExactly) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Dimensions leaks;
    for (const Dimension dimension : AllDimensions()) {
      if (dimension == kBlockOrder || dimension == kLeftovers) continue;
      if (Mix(seed, static_cast<int>(dimension)) % 4 == 0) leaks.insert(dimension);
    }
    const auto model = [&](const Conditions& conditions) {
      std::string output;
      for (const Dimension leak : leaks)
        absl::StrAppend(&output, NameOf(leak), "=", conditions[leak], "\n");
      return output;
    };
    EXPECT_EQ(Named(seed, model), leaks) << seed;
  }
}

TEST(Causes, WhatMovesTheHeapIsNotNamed) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const auto model = [](const Conditions& conditions) {
      return absl::StrCat(Mix(Mix(conditions[kHeap], conditions[kPath]), conditions[kEnvironment]));
    };
    EXPECT_EQ(Named(seed, model), Dimensions{kHeap}) << seed;
  }
}

TEST(Causes, AHeapBugWithTwoOutcomesDoesNotFrameWhatMovesTheHeap) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const auto model = [](const Conditions& conditions) {
      return absl::StrCat(Mix(conditions[kHeap], conditions[kPath]) % 2);
    };
    EXPECT_FALSE(Named(seed, model).contains(kPath)) << seed;
  }
}

TEST(Causes, WhatMovesTheStackIsNotNamed) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto model = [&](const RunRequest& request, const Variables& variables) {
      return absl::StrCat(StackAddress(request, variables, random));
    };
    EXPECT_EQ(Named(seed, model), Dimensions{kHeap}) << seed;
  }
}

TEST(Causes, TheSizeOfTheEnvironmentGetsNoName) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto model = [&](const RunRequest& request, const Variables& variables) {
      return absl::StrCat(StackAddress(request, variables, random) % 4096);
    };
    EXPECT_EQ(Named(seed, model, /*unheld=*/true), Dimensions{}) << seed;
  }
}

TEST(Causes, AnArgumentWhoseLengthMovesTheStackIsNotNamed) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto model = [&](const RunRequest& request, const Variables& variables) {
      return absl::StrCat(StackAddress(request, variables, random) -
                          Mix(request.conditions[kRandom], 0) % 64);
    };
    EXPECT_EQ(Named(seed, model), Dimensions{kHeap}) << seed;
  }
}

TEST(Causes, ATrueCauseBesideAStackAddressIsNamed) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto model = [&](const RunRequest& request, const Variables& variables) {
      return absl::StrCat(variables.at("LANG"), "\n", StackAddress(request, variables, random));
    };
    EXPECT_EQ(Named(seed, model), (Dimensions{kLocale, kHeap})) << seed;
  }
}

TEST(Causes, AWitnessThatHeldNothingStillLeadsToTheOneSystemChoiceAtFault) {
  for (const Dimension guilty :
       {kHeap, kMemory, kThreads, kElapsedTime, kTime, kRandom, kHashSeed, kProcessId}) {
    std::mt19937 random(1);
    const auto model = [&](const RunRequest& request, const Variables& /*variables*/) {
      return absl::StrCat(request.conditions[guilty] == kSystemValue ? random() : 0);
    };
    EXPECT_EQ(Named(1, model, /*unheld=*/true), Dimensions{guilty}) << NameOf(guilty);
  }
}

TEST(Causes, NoiseThatEndsUnderACountedClockIsElapsedTime) {
  for (const uint64_t outcomes : {3, 1000}) {
    std::mt19937 random(1);
    const auto model = [&](const Conditions& conditions) {
      return absl::StrCat(conditions[kElapsedTime] == kCountedClock ? 0 : random() % outcomes);
    };
    EXPECT_EQ(Named(1, model), Dimensions{kElapsedTime}) << outcomes;
  }
}

TEST(Causes, AClockThatRunsFasterIsNotNamedForATimeStamp) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const auto model = [](const Conditions& conditions) {
      return absl::StrCat(conditions[kTime], ".", conditions[kElapsedTime]);
    };
    EXPECT_EQ(Named(seed, model), Dimensions{kTime}) << seed;
  }
}

TEST(Causes, ACoinGetsNoName) {
  int named = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    named +=
        Named(seed, [&](const Conditions&) { return absl::StrCat(random() % 2); }).empty() ? 0 : 1;
  }
  EXPECT_EQ(named, 0);
}

}  // namespace
}  // namespace lockstep::engine::explain
