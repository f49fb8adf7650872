#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler_core/engine.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

using ::testing::ElementsAre;
using v1::Check;

// A part whose two runs wrote a.o with that digest. `fields` add to it, or replace its verdict.
Check Part(const std::string& worker, const std::string& digest, const std::string& fields = "") {
  const std::string run = absl::StrCat("runs { outputs { path: 'a.o' digest: '", digest, "' } } ");
  Check part;
  part.set_verdict(Check::DETERMINISTIC);
  part.set_outputs_compared(1);
  part.add_workers(worker);
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(run + run + fields, &part));
  return part;
}

// `split` is a field of the request, such as "workers: 2".
Check Merged(const std::string& split, const std::vector<Check>& parts) {
  v1::CheckRequest request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(split, &request));
  ProgressSink sink;
  const auto blobs = [](const std::string& id) -> absl::StatusOr<std::string> { return id; };
  return MergeParts(request, parts, blobs, sink).value();
}

TEST(Parts, SharesOfTheRunsAreAppendedAndTheirOutputsCountOnce) {
  const Check whole = Merged("workers: 2", {Part("a", "1"), Part("b", "1")});
  EXPECT_EQ(whole.verdict(), Check::DETERMINISTIC);
  EXPECT_EQ(whole.runs_size(), 4);
  EXPECT_EQ(whole.outputs_compared(), 1U);
}

TEST(Parts, TwoPassesWithDifferentOutputsAreNoPass) {
  const Check whole = Merged("hosts: 2", {Part("a", "1"), Part("b", "2")});
  EXPECT_EQ(whole.verdict(), Check::NONDETERMINISTIC);
  ASSERT_EQ(whole.findings_size(), 1);
  EXPECT_THAT(whole.findings(0).units(), ElementsAre("a.o"));
  EXPECT_THAT(whole.findings(0).witnesses(), ElementsAre(0U, 2U));
}

TEST(Parts, AFailureOnOneWorkerAloneIsADifference) {
  const Check failed = Part("b", "1", "verdict: COMPILE_FAILED");
  EXPECT_EQ(Merged("workers: 2", {Part("a", "1"), failed}).verdict(), Check::NONDETERMINISTIC);
}

TEST(Parts, ShardsAreJoinedRunByRunAndAGapInOneBlocksThePass) {
  const Check with_gap =
      Part("b", "2", "verdict: INCOMPLETE gaps { kind: DAEMON hides_output: true }");
  const Check whole = Merged("split_tests: 2", {Part("a", "1"), with_gap});
  EXPECT_EQ(whole.verdict(), Check::INCOMPLETE);
  ASSERT_EQ(whole.runs_size(), 2);
  EXPECT_EQ(whole.runs(1).outputs_size(), 2);
  EXPECT_EQ(whole.outputs_compared(), 2U);
}

TEST(Parts, FindingsAreListedOnceInOrderAndKeepTheirWitnesses) {
  const std::string warning = "findings { kind: RECONVERGED units: 'w.c' witnesses: [0, 1] } ";
  const std::string difference =
      "verdict: NONDETERMINISTIC findings { kind: OUTPUT_DIFFERS units: 'a.c' witnesses: [0, 1] }";
  const Check whole =
      Merged("workers: 2", {Part("a", "1", warning), Part("b", "1", warning + difference)});
  ASSERT_EQ(whole.findings_size(), 2);
  EXPECT_THAT(whole.findings(0).witnesses(), ElementsAre(2U, 3U));
  EXPECT_EQ(whole.findings(1).kind(), v1::Finding::RECONVERGED);
}

}  // namespace
}  // namespace lockstep::engine
