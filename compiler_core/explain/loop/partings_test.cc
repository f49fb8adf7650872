#include "compiler_core/explain/loop/partings.h"

#include <string_view>

#include "gtest/gtest.h"

namespace lockstep::engine::explain {
namespace {

using Positions = std::array<size_t, 2>;

// A letter is an access to the block of that name. Capitals are by a second instruction.
std::vector<Parting> PartingsOf(std::string_view first, std::string_view second) {
  std::array<std::vector<loop::Access>, 2> logs;
  for (int side = 0; side < 2; ++side) {
    for (const char c : side == 0 ? first : second)
      logs[side].push_back({0, static_cast<uint32_t>(c), 0, static_cast<uint16_t>(c < 'a')});
  }
  return FindPartings({logs[0], logs[1]}, 8);
}

TEST(Partings, APermutedWalkEndsWhereBothHaveSeenTheSameObjects) {
  const std::vector<Parting> partings = PartingsOf("abcdeABCd", "acbdeBACd");
  ASSERT_EQ(partings.size(), 2);
  EXPECT_EQ(partings[0].begin, (Positions{1, 1}));
  EXPECT_EQ(partings[0].later_round, 2);
  EXPECT_EQ(partings[0].ends, (std::vector<Positions>{{3, 3}, {5, 5}}));
  EXPECT_EQ(partings[1].begin, (Positions{5, 5}));
}

TEST(Partings, AWalkThatDoesOtherWorkEndsWhereTheLogsAreInStep) {
  const std::vector<Parting> partings = PartingsOf("abXYZ", "acdXYZ");
  ASSERT_EQ(partings.size(), 1);
  EXPECT_EQ(partings[0].ends[0], (Positions{2, 3}));
  EXPECT_TRUE(PartingsOf("ab", "ac")[0].ends.empty());
  EXPECT_TRUE(PartingsOf("ab", "ab").empty());
}

}  // namespace
}  // namespace lockstep::engine::explain
