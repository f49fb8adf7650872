#include <algorithm>
#include <random>

#include "compiler_core/redo/build_targets.h"
#include "compiler_core/redo/cold_start.h"
#include "gtest/gtest.h"

namespace lockstep::engine::redo {
namespace {

using Kind = Suspect::Kind;
using Paths = std::set<std::string>;

// A command that fails without one of its inputs, and makes again each result that is hidden.
class FakeCommand : public Runner {
 public:
  absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) override {
    ++trials;
    return std::vector{Perform(requests[0].hidden)};
  }
  int width() const override { return 1; }

  Run Perform(const Paths& hidden) const {
    auto run = std::make_shared<RunRecord>();
    run->trace.tree = "/tree";
    const auto is_hidden = [&](const std::string& path) { return LiesInAny(path, hidden); };
    run->exit_code = std::ranges::any_of(inputs, is_hidden) ? 1 : 0;
    if (std::ranges::any_of(downloads, is_hidden)) run->trace.called.insert({"192.0.2.1", 443});
    for (const Paths* made : {&results, &downloads}) {
      for (const std::string& path : *made) {
        if (run->exit_code == 0 && is_hidden(path)) run->files[path].digest.size = 1;
      }
    }
    return run;
  }

  ColdStart Search(const std::vector<Suspect>& suspects, std::set<Gap::Kind> allowed = {}) {
    const ColdSearch search{
        .runner = *this,
        .request = {std::make_shared<Job>(Job{.directory = "/tree"})},
        .find_suspects = [&](const RunRecord&) { return suspects; },
        .can_hide = [&](const std::string&) { return is_private; },
        .restart = [&](const Paths&, const engine::Run&) { return agrees_when_rebuilt; },
        .has_time = [] { return true; },
        .allowed_gaps = std::move(allowed)};
    return FindColdStart(search, Perform({}), /*agree=*/true).value();
  }

  Paths inputs;
  Paths results;
  Paths downloads;
  bool is_private = true;
  bool agrees_when_rebuilt = true;
  int trials = 0;
};

TEST(ColdStart, HidesACacheWholeInOneTrial) {
  FakeCommand command;
  command.results = {"/cache/tool/ab/code", "/cache/tool/cd/code"};
  const ColdStart start = command.Search({{Kind::kCache, command.results, "/cache/tool"}});
  EXPECT_EQ(start.hidden, Paths{"/cache/tool"});
  EXPECT_TRUE(start.gaps.empty());
  EXPECT_EQ(command.trials, 1);
}

TEST(ColdStart, KeepsAModelAndADownloadBesideACache) {
  FakeCommand command;
  command.inputs = {"/cache/tool/model.bin"};
  command.downloads = {"/cache/tool/hub/weights"};
  command.results = {"/cache/tool/jit/1f"};
  const ColdStart start =
      command.Search({{Kind::kCache,
                       {"/cache/tool/model.bin", "/cache/tool/hub/weights", "/cache/tool/jit/1f"},
                       "/cache/tool"}});
  EXPECT_EQ(start.hidden, Paths{"/cache/tool/jit"});
  EXPECT_TRUE(start.gaps.empty());
}

TEST(ColdStart, ManyInputsInACacheDoNotBlockAPass) {
  FakeCommand command;
  for (int i = 0; i < 100; ++i) command.inputs.insert("/cache/data/" + std::to_string(i) + "/x");
  const ColdStart start = command.Search({{Kind::kCache, command.inputs, "/cache/data"}});
  EXPECT_TRUE(start.hidden.empty());
  EXPECT_TRUE(std::ranges::none_of(start.gaps, &Gap::hides_output));
  EXPECT_LE(command.trials, 16);
}

TEST(ColdStart, NoCacheIsHiddenOnceTheRebuiltTargetsDiffer) {
  FakeCommand command;
  command.results = {"/tree/a.o", "/tree/settings"};
  command.agrees_when_rebuilt = false;
  const ColdStart start =
      command.Search({{Kind::kReused, {"/tree/settings"}}, {Kind::kTargets, {"/tree/a.o"}}});
  EXPECT_EQ(start.hidden, Paths{"/tree/a.o"});
}

TEST(ColdStart, WhatCannotBeHiddenOrIsAllowedIsAGapWithoutATrial) {
  FakeCommand command;
  command.results = {"/tree/a.o"};
  const std::vector<Suspect> suspects = {{Kind::kTargets, command.results}};
  EXPECT_EQ(command.Search(suspects, {Gap::NOT_REBUILT}).gaps.at(0).kind(), Gap::NOT_REBUILT);
  command.is_private = false;
  EXPECT_TRUE(command.Search(suspects).gaps.at(0).hides_output());
  EXPECT_EQ(command.trials, 0);
}

TEST(ColdStart, ATargetThatNeedsTheNetworkIsAGapUnlessItIsAnArchive) {
  FakeCommand command;
  command.downloads = {"/tree/a.o", "/tree/library.tar.gz"};
  EXPECT_TRUE(command.Search({{Kind::kTargets, {"/tree/library.tar.gz"}}}).gaps.empty());
  EXPECT_TRUE(command.Search({{Kind::kTargets, {"/tree/a.o"}}}).gaps.at(0).hides_output());
}

TEST(ColdStart, EveryTargetIsRebuiltOrElseThereIsAGap) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    FakeCommand command;
    Suspect targets{Kind::kTargets};
    for (unsigned i = 0, count = 1 + random() % 40; i < count; ++i) {
      const std::string path = "/tree/" + std::to_string(i) + (random() % 2 == 0 ? ".o" : ".h");
      (random() % 30 == 0 ? command.inputs : command.results).insert(path);
      targets.files.insert(path);
    }
    const ColdStart start = command.Search({targets});
    ASSERT_TRUE(std::ranges::includes(command.results, start.hidden)) << seed;
    ASSERT_EQ(start.hidden == targets.files, std::ranges::none_of(start.gaps, &Gap::hides_output))
        << seed;
  }
}

TEST(MakeTargets, AreTheConsideredFilesWithARecipe) {
  const std::string recipe = "#  File has been updated.\n#  recipe to execute (built-in):\n\t";
  const std::string listing =
      "/tree/build\nMakefile\n\n# Files\n\n"
      "# makefile (from 'Makefile', line 1)\na.o: CFLAGS := -g\na.o: a.c\n" +
      recipe + "cc -c a.c\n\techo b.o: done\n\n" +  //
      "../my file.h:\n" + recipe + "date\n\n" +     //
      "# Not a target:\na.c:\n#  File has been updated.\n\n" +
      "all: a.o\n#  Phony target (prerequisite of .PHONY).\n" + recipe + "true\n\n" + "a.d:\n" +
      recipe + "\n\n" +  //
      "docs: a.c\n#  File has not been updated.\n#  recipe to execute (built-in):\n\tdoxygen\n\n" +
      "Makefile: config.status\n" + recipe + "./config.status\n\n" +  //
      "config.status:\n" + recipe + "./configure\n";
  EXPECT_EQ(TargetsOf(ParseMakeRules(listing)),
            (Paths{"/tree/build/a.o", "/tree/build/../my file.h"}));
  EXPECT_TRUE(TargetsOf(ParseMakeRules("")).empty());
}

}  // namespace
}  // namespace lockstep::engine::redo
