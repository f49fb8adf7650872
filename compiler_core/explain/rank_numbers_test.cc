#include "compiler_core/explain/rank_numbers.h"

#include "gtest/gtest.h"

namespace lockstep::engine::explain {
namespace {

bool OnlyOwnNumbers(std::string_view of_two, std::string_view of_three) {
  const WordDifferences found = CompareWords({of_two, 2}, {of_three, 3});
  return (found.devices || found.constants) && !found.others;
}

TEST(RankNumbers, CountWhereTheyStandAloneOrNameADevice) {
  EXPECT_TRUE(OnlyOwnNumbers("to(cuda:2)", "to(cuda:3)"));
  EXPECT_TRUE(OnlyOwnNumbers("stream0 = get(0)", "stream1 = get(1)"));
  EXPECT_TRUE(OnlyOwnNumbers("dense<3.000000e+00>", "dense<4.000000e+00>"));
  EXPECT_TRUE(OnlyOwnNumbers("x + 2L", "x + 3L"));
}

TEST(RankNumbers, DoNotCountInTheNamesOfValuesOrWithAnotherOffset) {
  EXPECT_FALSE(OnlyOwnNumbers("return %2", "return %3"));
  EXPECT_FALSE(OnlyOwnNumbers("return buf2", "return buf3"));
  EXPECT_FALSE(OnlyOwnNumbers("ROOT add.2", "ROOT add.3"));
  EXPECT_FALSE(OnlyOwnNumbers("tile 64", "tile 65"));
  EXPECT_FALSE(OnlyOwnNumbers("2, 1234567890123456789", "3, 9999999999999999999"));
  EXPECT_FALSE(OnlyOwnNumbers("sub 2, 3", "sub 3, 2"));
  EXPECT_FALSE(OnlyOwnNumbers("add 2", "add 3\nsin"));
}

TEST(RankNumbers, AnotherOrderIsToldFromOtherOperations) {
  const std::string_view chain = "%sin = sin(%x)\n%cos = cos(%sin)";
  EXPECT_EQ(CompareOperations(chain, "%cos = cos(%x)\n%sin = sin(%cos)"), Rearrangement::kOrder);
  EXPECT_EQ(CompareOperations(chain, "%sin = sin(%x)\n%cos = cos(%x)"), Rearrangement::kOperands);
  EXPECT_EQ(CompareOperations(chain, "%sin = sin(%x)\n%exp = exp(%sin)"),
            Rearrangement::kOperations);
}

}  // namespace
}  // namespace lockstep::engine::explain
