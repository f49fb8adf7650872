// The search against modelled compilers, which can have any mix of causes, thousands of times.

#include "compiler_core/explain/causes.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace lockstep {
namespace {

using enum Dimension;
using Model = std::function<std::string(const Conditions&)>;

class ModelRunner : public Runner {
 public:
  explicit ModelRunner(Model model) : model_(std::move(model)) {}

  absl::StatusOr<std::vector<lockstep::Run>> RunAll(std::span<const RunRequest> requests) override {
    std::vector<lockstep::Run> runs;
    for (const RunRequest& request : requests) {
      auto run = std::make_shared<RunRecord>();
      run->conditions = request.conditions;
      run->seconds = 1;
      const std::string output = model_(request.conditions);
      WrittenFile& file = run->files["out"] = {.digest = DigestContent(output)};
      file.location = testing::TempDir() + file.digest.Hex().data();
      if (written_.insert(output).second) {
        EXPECT_TRUE(WriteFile(file.location, output).ok());
      }
      runs.push_back(run);
    }
    return runs;
  }
  int width() const override { return 2; }

 private:
  Model model_;
  std::set<std::string> written_;
};

Dimensions Named(uint64_t seed, Model model) {
  ModelRunner runner(std::move(model));
  const ConditionSource source{.seed = seed, .varied = AllDimensions()};
  Lab lab(runner, source, [](const std::string&, int) {});
  const Subject subject{std::make_shared<Job>(), [](const RunRecord& run) {
                          return Outputs{{"out", {run.files.at("out")}}};
                        }};
  const std::array pair = {source.Controlled(0), source.Controlled(1)};
  Dimensions named;
  const std::vector<Cause> causes = FindCauses(lab, subject, pair, pair).value();
  for (const Cause& cause : causes) {
    EXPECT_TRUE(subject.Differ(cause.runs[0], cause.runs[1]));
    if (cause.dimension) named.insert(*cause.dimension);
  }
  return named;
}

TEST(Causes, EverySetOfLeaksIsFoundExactly) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Dimensions leaks;
    for (const Dimension dimension : AllDimensions()) {
      if (dimension == Dimension::kBlockOrder) continue;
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
}  // namespace lockstep
