#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "compiler_core/binary/difference.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::engine::binary {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr size_t kDiffLimit = size_t{256} * 1024;

std::string Summary(std::string_view first, std::string_view second) {
  return DescribeDifference(first, second).summary.at(0);
}

// Applies a unified diff, checking its ranges and its context.
std::string Patch(const std::string& text, const std::string& diff) {
  const std::vector<std::string> source = absl::StrSplit(text, '\n');
  const std::vector<std::string> lines = absl::StrSplit(diff, '\n', absl::SkipEmpty());
  std::string out;
  size_t next = 0;
  size_t left = 0;
  size_t right = 0;
  for (size_t i = 2; i < lines.size(); ++i) {
    const char mark = lines[i][0];
    if (mark == '@') {
      EXPECT_EQ(left + right, 0U);
      size_t begin = 0;
      std::sscanf(lines[i].c_str(), "@@ -%zu,%zu +%*u,%zu", &begin, &left, &right);  // NOLINT
      while (next + (left > 0 ? 1 : 0) < begin) out += source.at(next++) + "\n";
    }
    if (mark == ' ' || mark == '-') {
      EXPECT_EQ(source.at(next++), lines[i].substr(1));
      --left;
    }
    if (mark == ' ' || mark == '+') {
      out += lines[i].substr(1) + "\n";
      --right;
    }
    if (mark == '\\' && lines[i - 1][0] != '-') out.pop_back();
  }
  EXPECT_EQ(left + right, 0U);
  for (; next < source.size(); ++next) out += source[next] + (next + 1 < source.size() ? "\n" : "");
  return out;
}

void ExpectWithinLimits(const Difference& difference) {
  ASSERT_EQ(difference.summary.size(), 1U);
  EXPECT_LE(difference.summary[0].size(), 200U);
  EXPECT_EQ(difference.summary[0], Printable(difference.summary[0]));
  EXPECT_LE(difference.diff.size(), kDiffLimit);
  EXPECT_TRUE(difference.diff == Printable(difference.diff));
}

TEST(TextDifference, EqualContentHasNone) {
  const Difference difference = DescribeDifference("same\n", "same\n");
  EXPECT_THAT(difference.summary, IsEmpty());
  EXPECT_THAT(difference.diff, IsEmpty());
}

TEST(TextDifference, ShowsTheDifferingWordsAndAUnifiedDiff) {
  const Difference difference =
      DescribeDifference("1\n2\n3\n4\nbuilt at 12:00:01 by me\n6\n",
                         "1\n2\n3\n4\nbuilt at 12:00:59 by me\n6\n", {"run 0", "run 1"});
  EXPECT_THAT(difference.summary, ElementsAre("line 5  12:00:01 | 12:00:59"));
  EXPECT_EQ(difference.diff,
            "--- run 0\n+++ run 1\n@@ -2,5 +2,5 @@\n 2\n 3\n 4\n"
            "-built at 12:00:01 by me\n+built at 12:00:59 by me\n 6\n");
}

TEST(TextDifference, CutsLongWordsAroundTheDifference) {
  EXPECT_EQ(Summary("tmpxft_00001a2b_00000000-6_saxpy.cudafe1.cpp",
                    "tmpxft_00001a4f_00000000-6_saxpy.cudafe1.cpp"),
            "line 1  tmpxft_00001a2b_... | tmpxft_00001a4f_...");
  const std::string padding(100'000, 'x');
  EXPECT_THAT(Summary(padding + "1" + padding, padding + "2" + padding),
              testing::MatchesRegex(R"(line 1  \.\.\.x+1x+\.\.\. \| \.\.\.x+2x+\.\.\.)"));
}

TEST(TextDifference, ShowsAddedLinesAndInvisibleDifferences) {
  EXPECT_EQ(Summary("a\nc\n", "a\nb\nc\n"), "line 2  (nothing) | b");
  EXPECT_EQ(Summary("a\nc\n", "a\n\nb\nc\n"), "line 2  (nothing) | b");
  EXPECT_EQ(Summary("", "a\n"), "line 1  (nothing) | a");
  EXPECT_EQ(Summary("a\n", "a\r\n"), R"(line 1  "a\n" | "a\r\n")");
  EXPECT_EQ(Summary("a\n", "a"), R"(line 1  "a\n" | "a")");
}

TEST(TextDifference, SaysWhenOnlyTheOrderDiffers) {
  EXPECT_EQ(Summary("top\nadd\nmul\nsub\n", "top\nsub\nadd\nmul\n"),
            "line 2, only the order of lines  add | sub");
}

TEST(TextDifference, NamesThePtxFunctionOrDirective) {
  const auto ptx = [](std::string_view helper, std::string_view kernel, std::string_view file) {
    return absl::StrCat(".version 9.0\n.target sm_90\n.func (.param .b32 r) half(\n)\n{\nmov ",
                        helper, ";\n}\n.visible .entry saxpy(\n)\n{\nadd ", kernel,
                        ", 1;\n}\n\t.file 1 ", file, "\n");
  };
  const std::string base = ptx("%r1", "%r1", "a.cu");
  EXPECT_EQ(Summary(base, ptx("%r2", "%r1", "a.cu")), "function half, line 6  %r1 | %r2");
  EXPECT_EQ(Summary(base, ptx("%r1", "%r2", "a.cu")), "kernel saxpy, line 11  %r1 | %r2");
  EXPECT_EQ(Summary(base, ptx("%r1", "%r1", "b.cu")), ".file directive, line 13  a.cu | b.cu");
}

TEST(TextDifference, ApplyingTheDiffGivesTheSecondText) {
  std::mt19937 random(1);
  for (int round = 0; round < 600; ++round) {
    // The last rounds have too many edits for the exact search.
    const size_t length = round < 590 ? random() % 40 : 3000;
    const size_t alphabet = round % 2 == 0 ? 3 : 100'000;
    const size_t odds = round < 590 ? 3 + random() % 20 : 2 + round % 3;
    std::string first;
    std::string second;
    for (size_t i = 0; i < length; ++i) {
      const std::string line = absl::StrCat(random() % alphabet, "\n");
      const size_t choice = random() % odds;
      if (choice != 0) first += line;
      if (choice != 1) second += line;
    }
    if (!first.empty() && random() % 4 == 0) first.pop_back();
    if (!second.empty() && random() % 4 == 0) second.pop_back();
    if (first == second) continue;
    ASSERT_EQ(Patch(first, DescribeDifference(first, second).diff), second) << "round " << round;
  }
}

TEST(TextDifference, HugeUnrelatedTextsGiveABoundedDiffOfBothSides) {
  std::string first;
  std::string second;
  for (int i = 0; i < 600'000; ++i) {
    absl::StrAppend(&first, "left ", i, "\n");
    absl::StrAppend(&second, "right ", i, "\n");
  }
  const Difference difference = DescribeDifference(first, second);
  ExpectWithinLimits(difference);
  EXPECT_THAT(difference.diff, HasSubstr("\n-left 0\n"));
  EXPECT_THAT(difference.diff, HasSubstr("\n+right 0\n"));
  EXPECT_THAT(difference.diff, EndsWith("\n\\ The rest is left out\n"));

  EXPECT_EQ(Summary(first + "x\n", first + "y\n"), "line 600001  x | y");
  EXPECT_EQ(DescribeDifference(first, "new\n" + first).diff,
            "--- a\n+++ b\n@@ -1,3 +1,4 @@\n+new\n left 0\n left 1\n left 2\n"
            "\\ Not compared past line 500000\n");
}

TEST(ByteDifference, ShowsTheOffsetAndTheStringsAround) {
  using std::string_literals::operator""s;
  EXPECT_EQ(Summary("\0\1/tmp/one/x\0"s, "\0\1/tmp/two/x\0"s),
            "offset 0x7  /tmp/one/x | /tmp/two/x");
  EXPECT_EQ(Summary("mtime\0\1\2"s, "mtime\0\1\3"s), "offset 0x7, after \"mtime\"  02 | 03");
  EXPECT_EQ(Summary("\0"s, "\0\xff"s), "offset 0x1 of 1 and 2 bytes  (end) | ff");
}

TEST(ByteDifference, AnyBytesGiveAPrintableSummaryWithinTheLimits) {
  using std::string_literals::operator""s;
  const std::vector<std::string> pieces = {"\n",   " ",    "\t", "word", "é",
                                           "\xff", "\x1b", ",",  "\0"s};
  std::mt19937 random(2);
  for (int round = 0; round < 3000; ++round) {
    const size_t from = random() % pieces.size();
    const size_t kinds = 1 + random() % (pieces.size() - from);
    std::string first;
    for (size_t i = random() % 200; i > 0; --i) first += pieces[from + random() % kinds];
    std::string second = first;
    second.replace(random() % (first.size() + 1), random() % 100, pieces[random() % pieces.size()]);
    if (first != second) ExpectWithinLimits(DescribeDifference(first, second));
  }
}

}  // namespace
}  // namespace lockstep::engine::binary
