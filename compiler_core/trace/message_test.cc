#include "compiler_core/trace/message.h"

#include <random>

#include "compiler_core/trace/directives.h"
#include "compiler_core/trace/reports.h"
#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

std::string Encoded(const std::vector<Message>& messages) {
  std::string text;
  for (const Message& message : messages) text += EncodeMessage(message);
  return text;
}

TEST(Messages, AnyBytesInAValueComeBackUnchanged) {
  constexpr std::string_view kAwkward("\\\t\n=tn\0\xff", 8);
  std::mt19937 random(1);  // NOLINT: the seed is fixed so that a failure repeats.
  for (int round = 0; round < 500; ++round) {
    std::string value;
    for (size_t left = random() % 8; left > 0; --left)
      value += kAwkward[random() % kAwkward.size()];
    const std::vector<Message> read =
        DecodeMessages(EncodeMessage({"note", {{"a", value}, {"b", "2"}}}));
    ASSERT_EQ(read.size(), 1);
    EXPECT_EQ(read[0].Text("a"), value);
    EXPECT_EQ(read[0].Number("b"), 2);
  }
}

TEST(Messages, ALineThatWasCutShortIsLeftOut) {
  EXPECT_EQ(DecodeMessages("note\ttext=whole\nnote\ttext=ha").size(), 1);
  EXPECT_TRUE(DecodeMessages("note").empty());
}

TEST(Directives, ComeBackUnchanged) {
  const Directives all{.full_trace = true,
                       .capture = "",
                       .verify = "f",
                       .debugged = true,
                       .target = "sm_90",
                       .sites = Directives::Sites{{{"a b.py:3", "heap"}}, 2},
                       .reproduce = Directives::Reproduce{"lower", "sum"},
                       .additions = {{"cc", {"-x", ""}}},
                       .only_tests = {"b[\n]", "a"},
                       .shard = 1,
                       .shards = 3,
                       .deadline = int64_t{1} << 40};
  EXPECT_TRUE(DirectivesOf(DecodeMessages(Encoded(MessagesOf(all)))) == all);
  EXPECT_TRUE(MessagesOf({}).empty());
}

TEST(Directives, ARunsOwnOverrideThoseOfItsJob) {
  const Directives job{.target = "sm_90", .only_tests = {"a", "b"}};
  const Directives both = DirectivesOf(
      DecodeMessages(Encoded(MessagesOf(job)) + Encoded(MessagesOf({.only_tests = {"c"}}))));
  EXPECT_EQ(both.target, "sm_90");
  EXPECT_EQ(both.only_tests, std::vector<std::string>{"c"});
}

TEST(Reports, InvalidIrThatWasMendedIsWithdrawn) {
  const Reports reports = ParseReports(
      "invalid\tkey=1\tunit=a\tstage=fuse\n"
      "invalid\tkey=2\tunit=b\tstage=fuse\n"
      "invalid\tkey=1\n"
      "invalid\tkey=2\tunit=b\tstage=lower\n");
  ASSERT_EQ(reports.invalid.size(), 1);
  EXPECT_EQ(reports.invalid[0].stage, "lower");
}

TEST(Reports, UnknownTypesAndOutcomesAreIgnored) {
  const Reports reports =
      ParseReports("later\tx=1\ntest\tid=a\toutcome=passed\tx=1\ntest\tid=b\toutcome=odd\n");
  EXPECT_EQ(reports.tests, (std::map<std::string, TestOutcome>{{"a", TestOutcome::kPassed}}));
}

}  // namespace
}  // namespace lockstep::engine
