#include "base/address.h"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

TEST(AddressTest, BracketsComeInPairs) {
  EXPECT_TRUE(Address::Parse("[::1]:80").ok());
  EXPECT_FALSE(Address::Parse("[localhost:80").ok());
  EXPECT_FALSE(Address::Parse("localhost]:80").ok());
}

}  // namespace
}  // namespace lockstep
