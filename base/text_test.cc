#include "base/text.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace lockstep {
namespace {

TEST(Text, KeepsUtf8AndEscapesTheRest) {
  EXPECT_EQ(ValidUtf8("grüße \xff \xed\xa0\x80 \xc3"), "grüße \\xff \\xed\\xa0\\x80 \\xc3");
  EXPECT_EQ(ValidUtf8("\x1b[2J"), "\x1b[2J");
}

TEST(Text, ShowsControlCharacters) {
  EXPECT_EQ(Printable("a\x1b[2J\r\tb\n\xc2\x9b"), "a\\x1b[2J\\x0d\tb\n\\xc2\\x9b");
}

TEST(Text, PrintableTextIsAFixedPoint) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string shown = Printable(bytes);
    EXPECT_EQ(ValidUtf8(shown), shown);
    EXPECT_EQ(Printable(shown), shown);
    EXPECT_EQ(shown.find('\x1b'), std::string::npos);
  }
}

TEST(Text, ReadsDurationsAndGuessesNoUnit) {
  EXPECT_TRUE(ParseDuration("90") == absl::Seconds(90));
  EXPECT_TRUE(ParseDuration("1h30m") == absl::Minutes(90));
  EXPECT_TRUE(ParseDuration("1.5d") == absl::Hours(36));
  for (const char* text : {"", "d", "1h30", "2h1d", "-1s", "inf"})
    EXPECT_FALSE(ParseDuration(text).has_value()) << text;
}

TEST(Text, QuotesForAShell) {
  const std::vector<std::string> command = {"sh", "-c", "echo 'a' $HOME", ""};
  EXPECT_EQ(ShellQuote(command), R"(sh -c 'echo '\''a'\'' $HOME' '')");
}

}  // namespace
}  // namespace lockstep
