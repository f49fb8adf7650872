// From hand-built runs and modelled compilers to findings: the unit, the stage and the line.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "absl/strings/str_cat.h"
#include "compiler_core/explain/explainer.h"
#include "compiler_core/explain/lab/model_runner.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/site/sites.h"
#include "compiler_core/judge/fake_run.h"
#include "compiler_core/trace/stage_writer.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::explain {
namespace {

using Strings = std::vector<std::string>;
// Fills in a run. It is called twice, with "0" and "1".
using Command = std::function<void(FakeRun&, const std::string&)>;

std::array<Run, 2> RunTwice(const Command& command) {
  std::array<FakeRun, 2> runs;
  command(runs[0], "0");
  command(runs[1], "1");
  return {runs[0].Finish(), runs[1].Finish()};
}

// Each finding as "TOOL, STAGE: UNIT...".
Strings Located(const Command& command) {
  const std::array<Run, 2> runs = RunTwice(command);
  OutputRules rules("/tree", {}, {});
  rules.Reconcile(runs);
  const std::vector<Finding> findings =
      LocateDifferences({std::make_shared<Job>(Job{.directory = "/tree"}), rules, runs}).value();
  Strings lines;
  for (const Finding& finding : findings) {
    const Blame& blame = finding.blame;
    lines.push_back(absl::StrCat(blame.tool, ", ", blame.stage, ": ", blame.unit.name));
    for (const UnitId& unit : finding.other_units) absl::StrAppend(&lines.back(), " ", unit.name);
  }
  return lines;
}

// Process 1 generates a header that differs, process 2 compiles it, and the difference is linked.
void BuildWithGenerator(FakeRun& run, const std::string& number) {
  const int header = run.Write(run.Start({"python3", "gen.py"}), "/tree/a.h", number);
  const int first = run.Write(run.Start({"gcc", "-c", "a.c"}), "/tree/a.o", number, {header});
  const int second = run.Write(run.Start({"gcc", "-c", "b.c"}), "/tree/b.o", "same");
  run.Write(run.Start({"ld"}), "/tree/app", number, {first, second});
}

TEST(Origins, ADifferenceIsFollowedBackToItsFirstWriter) {
  EXPECT_EQ(Located(BuildWithGenerator), Strings{"python3 gen.py, python3 gen.py: a.h"});
}

TEST(Origins, AnInputThatDoesNotMatterLeavesTheBlameWithItsReader) {
  const auto runs = RunTwice(BuildWithGenerator);
  const OutputRules rules("/tree", {}, {});
  const std::vector<Origin> origins =
      FindOrigins(runs, {rules.Select(*runs[0]), rules.Select(*runs[1])},
                  [](const auto& /*runs*/, std::array<int, 2> readers) { return readers[0] != 2; });
  ASSERT_EQ(origins.size(), 2);
  EXPECT_EQ(origins[0].outputs, std::set<std::string>{"a.h"});
  EXPECT_EQ(origins[1].outputs, (std::set<std::string>{"a.o", "app"}));
}

TEST(Stages, AToolInsideACompilerIsAStageOfItsUnit) {
  const Strings found = Located([](FakeRun& run, const std::string& number) {
    const int driver = run.Start({"nvcc", "-c", "k.cu"});
    const int ptx = run.Write(run.Start({"cicc"}, driver), "/tmp/k.ptx", "same");
    const int cubin = run.Write(run.Start({"ptxas"}, driver), "/tmp/k.cubin", number, {ptx});
    run.Write(run.Start({"fatbinary"}, driver), "/tree/k.o", number, {cubin});
    run.Delete(driver, ptx);
    run.Delete(driver, cubin);
  });
  EXPECT_EQ(found, Strings{"nvcc, ptxas: k.cu"});
}

TEST(Stages, InProcessCompilesAreBlamedAndGroupedByTheirPass) {
  // A StageWriter writes nothing outside a run.
  ASSERT_EQ(setenv(wire::kRunVariable, testing::TempDir().c_str(), 1), 0);
  const Strings found = Located([](FakeRun& run, const std::string& number) {
    // The code differs, and so does the IR after the passes that are listed.
    const auto compile = [&](const std::string& name, const std::set<std::string>& differing) {
      const std::string path = absl::StrCat(testing::TempDir(), "/", name, number, ".stages");
      StageWriter writer(path);
      for (const char* pass : {"parse", "fold", "lower", "schedule"}) {
        const uint64_t digest =
            DigestContent(absl::StrCat(pass, differing.contains(pass) ? number : "")).low;
        writer.Stage(pass, "", {digest, digest}, 0);
      }
      run.Compile({.name = name, .tool = "jit"}, name + number).stage_files = {path};
    };
    compile("f", {"lower", "schedule"});
    compile("g", {"schedule"});
    compile("erased_noise", {"parse", "lower", "schedule"});
    compile("same_ir", {});
  });
  EXPECT_EQ(found,
            (Strings{"jit, lower: f erased_noise", "jit, schedule: g", "jit, emitter: same_ir"}));
}

TEST(Grouping, UnitsShareAFindingOnlyWithTheSameCauseLinesAndRemedy) {
  const auto count_after = [](const std::function<void(Finding&)>& change) {
    std::vector<Finding> findings = {{.blame = {{"a.h"}, "python3", "python3"},
                                      .cause = Dimension::kHashSeed,
                                      .sites = {"gen.py:1"}}};
    Finding other = findings[0];
    other.blame.unit.name = "b.h";
    change(other);
    AddOrGroup(other, findings);
    EXPECT_TRUE(findings.back().Lists(other.blame.unit));
    return findings.size();
  };
  EXPECT_EQ(count_after([](Finding& /*other*/) {}), 1);
  EXPECT_EQ(count_after([](Finding& other) { other.cause = Dimension::kHeap; }), 2);
  EXPECT_EQ(count_after([](Finding& other) { other.sites = {"gen.py:2"}; }), 2);
  EXPECT_EQ(count_after([](Finding& other) { other.cure.runs = 4; }), 2);
}

struct Bisected {
  Strings places;
  size_t runs = 0;
};

// A compiler reaches the 200 sites c.py:1 to c.py:200, and its output shows which of `guilty` are
// flipped. With `needs_shuffle`, reversing them has no effect.
Bisected Bisect(const Strings& guilty, bool needs_shuffle = false) {
  Reports reports;
  for (int line = 1; line <= 200; ++line)
    reports.sites.push_back({.place = absl::StrCat("c.py:", line), .dimension = "hash-seed"});
  const auto model = [&](const RunRequest& request, const Variables& /*variables*/) {
    std::string output;
    const Directives::Sites sites = request.directives.sites.value_or(Directives::Sites());
    for (const Directives::Flip& flip : sites.flipped) {
      if (std::ranges::count(guilty, flip.place) != 0 && (!needs_shuffle || sites.shuffle != 0))
        output += flip.place;
    }
    return output;
  };
  ModelRunner runner(model, reports);
  Lab lab(runner, {.seed = 1, .varied = AllDimensions()}, [](const std::string&) {});
  const std::vector<Flip> flips = FindSites(lab, ModelRunner::AsWatchedJob(),
                                            lab.source().Controlled(0), {Dimension::kHashSeed})
                                      .value();
  Bisected result{.runs = lab.experiments().size()};
  for (const Flip& flip : flips) result.places.push_back(flip.site.place);
  return result;
}

TEST(Sites, AnyOneLineIsFoundInFewRuns) {
  for (int line = 1; line <= 200; ++line) {
    const Strings guilty = {absl::StrCat("c.py:", line)};
    const Bisected result = Bisect(guilty);
    EXPECT_EQ(result.places, guilty);
    EXPECT_LE(result.runs, 18) << line;
  }
}

TEST(Sites, JustTheGuiltyLinesAreFoundInTheirOrder) {
  const Strings guilty = {"c.py:7", "c.py:8", "c.py:150"};
  EXPECT_EQ(Bisect(guilty).places, guilty);
  EXPECT_EQ(Bisect(guilty, /*needs_shuffle=*/true).places, guilty);
  EXPECT_EQ(Bisect({}).places, Strings());
}

}  // namespace
}  // namespace lockstep::engine::explain
