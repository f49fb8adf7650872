#include <string>

#include "findings/identity.h"
#include "findings/order.h"
#include "findings/presence.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace lockstep::findings {
namespace {

using ::testing::ElementsAre;

v1::Check Parse(const std::string& text) {
  v1::Check check;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &check)) << text;
  return check;
}

// Two runs that wrote different a.o, with one finding that has these fields.
v1::Check CheckWith(const std::string& fields) {
  return Parse(R"(verdict: NONDETERMINISTIC directory: "/src" varied: "heap"
                  runs { outputs { path: "a.o" digest: "1" } }
                  runs { outputs { path: "a.o" digest: "2" } }
                  findings { kind: OUTPUT_DIFFERS unit: "a.c" stage: "gvn" outputs: "a.o" )" +
               fields + "}");
}

v1::Check Pass() {
  v1::Check check = CheckWith("");
  check.set_verdict(v1::Check::DETERMINISTIC);
  check.clear_findings();
  *check.mutable_runs(1) = check.runs(0);
  return check;
}

// Users keep ids in their suite files. Do not change this value to make the test pass.
TEST(Ids, AreThoseThatUsersHaveStored) {
  EXPECT_THAT(IdsOf(CheckWith("cause: HEAP_ORDER")), ElementsAre(Ids{"aad51e65d4"}));
}

TEST(Ids, IgnoreLinesAndWhereTheTreeAndThePackagesLie) {
  v1::Check moved = CheckWith(R"(sites: ["/ci/p.py:9", "/b/dist-packages/x/y.py:2"])");
  moved.set_directory("/ci");
  EXPECT_EQ(IdsOf(moved), IdsOf(CheckWith(R"(sites: ["p.py:3", "/a/site-packages/x/y.py:1"])")));
}

TEST(Ids, AreNumberedWithinOneFile) {
  const Ids ids = IdsOf(CheckWith(R"(sites: ["p.py:3", "p.py:8"])"))[0];
  EXPECT_THAT(ids, ElementsAre(ids[0], ids[0] + "-2"));
}

TEST(Identity, AVariantIsOneUnitInAnyTest) {
  const auto lists = [](const std::string& first, const std::string& second) {
    return ListsUnit(CheckWith(first).findings(0), CheckWith(second).findings(0), 0);
  };
  EXPECT_TRUE(lists("units: 'k' variants: 'v' tests: 'a'", "units: 'k' variants: 'v' tests: 'b'"));
  EXPECT_FALSE(lists("units: 'k' variants: 'v'", "units: 'k' variants: 'w'"));
  EXPECT_FALSE(lists("units: 'k' tests: 'a'", "units: 'k' tests: 'b'"));
}

TEST(Order, DifferencesComeBeforeFailuresAndWarningsAndTiesStay) {
  v1::Check check = Parse(R"(findings { kind: LATENT unit: "e" }
                             findings { kind: OUTPUT_DIFFERS unit: "a" }
                             findings { kind: CRASHED unit: "d" }
                             findings { kind: TARGETS_DIFFER unit: "c" }
                             findings { kind: OUTPUT_DIFFERS unit: "b" confirmed: true })");
  Sort(check);
  std::string units;
  for (const v1::Finding& finding : check.findings()) units += finding.unit();
  EXPECT_EQ(units, "abcde");
}

TEST(Presence, AFindingIsThereUnderAnyOfItsCausesOrBeforeItIsExplained) {
  const v1::Check earlier = CheckWith("cause: HEAP_ORDER confirmed: true");
  for (const char* later : {"cause: HASH_SEED other_causes: HEAP_ORDER", "pending: true"})
    EXPECT_EQ(LookFor(earlier, 0, CheckWith(later)), Presence::kThere) << later;
  EXPECT_EQ(LookFor(earlier, 0, CheckWith("cause: TIME confirmed: true")), Presence::kGone);
  EXPECT_EQ(LookFor(earlier, 0, CheckWith("")), Presence::kCannotTell);
}

TEST(Presence, OnlyACheckThatCouldHaveSeenItShowsThatItIsGone) {
  const auto after = [](const auto& change) {
    v1::Check later = Pass();
    change(later);
    return LookFor(CheckWith("cause: HEAP_ORDER"), 0, later);
  };
  EXPECT_EQ(after([](v1::Check&) {}), Presence::kGone);
  EXPECT_EQ(after([](v1::Check& c) { c.clear_varied(); }), Presence::kCannotTell);
  EXPECT_EQ(after([](v1::Check& c) { c.set_tests_unreached(1); }), Presence::kCannotTell);
  EXPECT_EQ(after([](v1::Check& c) { c.add_gaps()->set_hides_output(true); }),
            Presence::kCannotTell);
  EXPECT_EQ(after([](v1::Check& c) { c.mutable_runs()->RemoveLast(); }), Presence::kCannotTell);
  const auto drop_outputs = [](v1::Check& check) {
    for (v1::Run& run : *check.mutable_runs()) run.clear_outputs();
  };
  EXPECT_EQ(after(drop_outputs), Presence::kNotBuilt);
}

}  // namespace
}  // namespace lockstep::findings
