#include "compiler_core/workflows/reduce/minimize.h"

#include <algorithm>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

TEST(MinimizeTest, KeepsJustTheLinesThatAreNeededAndTheirBraces) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    std::string text;
    std::string least;
    for (int block = 0; block < 40; ++block) {
      const std::string head = absl::StrCat("f", block, " {\n");
      const bool is_needed = random() % 10 == 0;
      absl::StrAppend(&text, head, "  filler\n", is_needed ? "  needed\n" : "", "  filler\n}\n");
      if (is_needed) least += head + "  needed\n}\n";
    }
    const auto holds = [&](const std::string& candidate) {
      const std::string rest = absl::StrReplaceAll(candidate, {{"  filler\n", ""}});
      return std::ranges::count(rest, '{') == std::ranges::count(rest, '}') &&
             std::ranges::all_of(std::vector<std::string>(absl::StrSplit(least, "}\n")),
                                 [&](const std::string& block) {
                                   return block.empty() || absl::StrContains(rest, block + "}\n");
                                 });
    };
    const auto never = [] { return false; };
    EXPECT_EQ(MinimizeLines(text, holds, never), least) << seed;
  }
}

TEST(MinimizeTest, MakesNoMoreCandidatesOnceStopped) {
  int asked = 0;
  const auto holds = [&](const std::string& /*candidate*/) { return ++asked == 1; };
  const auto stopped = [&] { return asked != 0; };
  EXPECT_EQ(MinimizeLines("a\nb\nc\nd\n", holds, stopped), "a\nb\n");
  EXPECT_EQ(asked, 1);
}

TEST(MinimizeTest, CutsAPipelineAndItsEmptyGroups) {
  const auto holds = [](const std::string& pipeline) {
    return absl::StrContains(pipeline, "gvn<a,b(c)>") && absl::StrContains(pipeline, "last{x=1,2}");
  };
  EXPECT_EQ(MinimizePipeline("a,function<eager>(b,loop(c,d),gvn<a,b(c)>,e),cgscc(f(g)),last{x=1,2}",
                             holds),
            "function<eager>(gvn<a,b(c)>),last{x=1,2}");
}

}  // namespace
}  // namespace lockstep::engine
