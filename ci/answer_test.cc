#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ci/comment_command.h"
#include "ci/judgement.h"
#include "ci/markdown.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::ci {
namespace {

v1::Check CheckWith(std::initializer_list<const char*> sites) {
  v1::Check check;
  check.set_verdict(sites.size() == 0 ? v1::Check::DETERMINISTIC : v1::Check::NONDETERMINISTIC);
  check.add_command("make");
  for (const char* site : sites) {
    v1::Finding& finding = *check.add_findings();
    finding.set_kind(v1::Finding::OUTPUT_DIFFERS);
    finding.set_unit("unit");
    finding.set_site(site);
    finding.add_sites(site);
  }
  return check;
}

std::string Summary(const v1::Check& head, const v1::Check& base) {
  return Judge({{head, base}}, {}).summary;
}

std::string Noise(std::mt19937& random) {
  constexpr const char* kPieces[] = {"`",  "```", "\n",   "\r",      " ",    "/close",      "@all",
                                     "::", "##[", "<!--", "\x1b[2J", "\xff", "run kernels", "|"};
  std::string text;
  for (size_t i = random() % 30; i > 0; --i) text += kPieces[random() % std::size(kPieces)];
  return text;
}

TEST(JudgementTest, ALineThatMovesIsKnownAndASecondOneIsNew) {
  const v1::Check base = CheckWith({"a.py:10"});
  EXPECT_EQ(Summary(CheckWith({"a.py:25"}), base), "1 known");
  EXPECT_EQ(Summary(CheckWith({"a.py:25", "a.py:40"}), base), "1 new, 1 known");
  EXPECT_EQ(Summary(CheckWith({"b.py:10"}), base), "1 new, 1 fixed");
}

TEST(JudgementTest, AnUnexplainedFindingVouchesOnlyForItsOwnTarget) {
  v1::Check base = CheckWith({"a.py:10"});
  base.mutable_findings(0)->set_pending(true);
  v1::Check head = CheckWith({"b.py:10"});
  EXPECT_EQ(Summary(head, base), "1 known");
  head.mutable_findings(0)->add_targets("gfx942");
  EXPECT_EQ(Judge({{head, base}}, {}).outcome, Outcome::kFailed);
}

TEST(JudgementTest, NoBaseExcusesACheckThatDidNotPassByItself) {
  for (const auto verdict :
       {v1::Check::COMPILE_FAILED, v1::Check::ERROR, v1::Check::NOTHING_COMPARED,
        v1::Check::INCOMPLETE, v1::Check::NONDETERMINISTIC}) {
    v1::Check check = CheckWith({"a.py:1"});
    check.mutable_findings(0)->set_kind(v1::Finding::RECONVERGED);
    check.set_verdict(verdict);
    EXPECT_NE(Judge({{check, check}}, {}).outcome, Outcome::kPassed) << verdict;
  }
}

TEST(JudgementTest, AKnownFindingDoesNotHideATargetThatFailedToCompile) {
  v1::Check check = CheckWith({"a.py:1"});
  v1::Target& target = *check.add_targets();
  target.set_name("gfx942");
  target.set_verdict(v1::Check::COMPILE_FAILED);
  EXPECT_NE(Judge({{check, check}}, {}).outcome, Outcome::kPassed);

  v1::Finding& difference = *check.add_findings();
  difference.set_kind(v1::Finding::TARGETS_DIFFER);
  difference.add_targets("gfx942");
  EXPECT_EQ(Summary(check, check), "2 known");
}

TEST(JudgementTest, AGapBlocksThePassEvenIfAllFindingsAreKnownOrAccepted) {
  const v1::Check whole = CheckWith({"a.py:1"});
  v1::Check check = whole;
  v1::Gap& gap = *check.add_gaps();
  gap.set_hides_output(true);
  EXPECT_EQ(Summary(check, check), "not all was checked, 1 known");
  EXPECT_EQ(Judge({{check, check}}, {}).outcome, Outcome::kError);
  const client::CiSettings accepting = {
      .accepted = {{Judge({{whole}}, {}).items[0].ids[0], "old"}}};
  EXPECT_EQ(Judge({{whole}}, accepting).outcome, Outcome::kPassed);
  EXPECT_EQ(Judge({{check}}, accepting).outcome, Outcome::kError);

  // A change that closes the gap passes, and the gap does not make a finding new or fixed.
  EXPECT_EQ(Judge({{whole, check}}, {}).outcome, Outcome::kPassed);
  EXPECT_EQ(Summary(CheckWith({"a.py:1", "b.py:1"}), check), "1 perhaps new, 1 known");
  EXPECT_EQ(Summary(check, CheckWith({"a.py:1", "b.py:1"})), "not all was checked, 1 known");

  gap.set_allowed(true);
  EXPECT_EQ(Judge({{check, check}}, {}).outcome, Outcome::kPassed);
}

TEST(MarkdownTest, FitsAndStaysTextWhateverACompilerSays) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    v1::Check check = CheckWith({"a.py:1"});
    for (size_t i = random() % 100; i > 0; --i) {
      v1::Finding& finding = *check.add_findings() = check.findings(0);
      finding.set_stage(Noise(random));
      finding.set_remedy(Noise(random));
    }
    const std::vector<CheckPair> pairs = {{check}};
    const size_t most = 1000 + random() % 20'000;
    const std::string text = MarkdownBody(pairs, Judge(pairs, {}), most);
    EXPECT_LE(text.size(), most);
    EXPECT_THAT(text, testing::EndsWith("make\n```\n"));
    EXPECT_THAT(text, testing::Not(testing::ContainsRegex("\n/|\n<|\n *::|##\\[|\r|\x1b")));
  }
}

TEST(CommentTest, NothingInAQuoteIsACommand) {
  const client::Project project =
      client::ParseProject("[suite.kernels]\ncommand = ['make']", "/lockstep.toml").value();
  ASSERT_EQ(ParseComment("run kernels", project).kind, CommentCommand::Kind::kRun);
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string quote;
    for (const std::string_view line :
         absl::StrSplit(Noise(random) + "\nrun kernels", absl::ByAnyChar("\r\n")))
      absl::StrAppend(&quote, "> ", line, "\n");
    EXPECT_EQ(ParseComment(quote, project).kind, CommentCommand::Kind::kNone) << quote;
  }
}

}  // namespace
}  // namespace lockstep::ci
