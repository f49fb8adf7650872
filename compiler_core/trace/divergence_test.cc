#include "compiler_core/trace/divergence.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "compiler_core/trace/content_digest.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

struct Row {
  std::string stage;
  std::string subject;
  uint64_t exact = 0;
  // Zero: the same as `exact`.
  uint64_t shape = 0;
};

PassTrace Trace(const std::vector<Row>& rows) {
  PassTrace trace;
  const auto intern = [&](const std::string& text) {
    const auto index = std::ranges::find(trace.strings, text) - trace.strings.begin();
    if (index == std::ssize(trace.strings)) trace.strings.push_back(text);
    return static_cast<uint32_t>(index);
  };
  for (const Row& row : rows) {
    trace.steps.push_back({intern(row.stage), intern(row.subject),
                           static_cast<uint32_t>(trace.steps.size()), 0, row.exact,
                           row.shape != 0 ? row.shape : row.exact});
  }
  return trace;
}

std::string Blamed(const std::vector<Row>& first, const std::vector<Row>& second) {
  const std::optional<Divergence> divergence = LastingDivergence(Trace(first), Trace(second));
  return divergence ? divergence->stage + " in " + divergence->subject : "none";
}

TEST(Divergence, APassThatChangesOnlyOneSideIsBlamed) {
  const std::vector<Row> idle = {{"front", "f", 1}, {"a", "f", 1}, {"b", "f", 2}};
  const std::vector<Row> busy = {{"front", "f", 1}, {"a", "f", 3}, {"b", "f", 4}};
  EXPECT_EQ(Blamed(idle, busy), "a in f");
  EXPECT_EQ(Blamed(busy, idle), "a in f");
  EXPECT_EQ(Blamed(idle, idle), "none");
}

TEST(Divergence, HiddenNoiseYieldsToAVisibleDifference) {
  EXPECT_EQ(
      Blamed({{"noise", "f", 1, 9}, {"bug", "g", 2}}, {{"noise", "f", 3, 9}, {"bug", "g", 4}}),
      "bug in g");
  EXPECT_EQ(
      Blamed({{"noise", "f", 1, 9}, {"bug", "g", 2}}, {{"noise", "f", 3, 9}, {"bug", "g", 2}}),
      "noise in f");
}

TEST(Divergence, AFunctionThatWasInlinedKeepsTheBlame) {
  EXPECT_EQ(Blamed({{"bug", "f", 1}, {"inline", "g", 2}, {"dce", "f", 0}},
                   {{"bug", "f", 3}, {"inline", "g", 4}, {"dce", "f", 0}}),
            "bug in f");
}

TEST(Divergence, ShapesCountOnlyWhereExactDigestsDiffer) {
  EXPECT_EQ(Blamed({{"front", "f", 1, 7}, {"bug", "g", 2}, {"dce", "f", 0}},
                   {{"front", "f", 1, 8}, {"bug", "g", 4}, {"dce", "f", 0}}),
            "bug in g");
}

TEST(Divergence, APlantedBugIsFoundAmidNoiseThatIsErased) {
  for (int seed = 0; seed < 500; ++seed) {
    std::mt19937_64 random(seed);
    const size_t length = 6 + random() % 30;
    const size_t bug = 4 + random() % (length - 4);
    const size_t noise = 1 + random() % (bug - 3);
    const size_t erased = noise + 1 + random() % (bug - noise - 1);
    std::vector<Row> first;
    std::vector<Row> second;
    uint64_t state = 1;
    for (size_t i = 0; i < length; ++i) {
      if (i == erased || random() % 3 == 0) state = random();
      const bool apart = (i >= noise && i < erased) || i >= bug;
      first.push_back({"p" + std::to_string(i), "f", state});
      second.push_back({"p" + std::to_string(i), "f", apart ? state ^ (i >= bug ? 2 : 4) : state});
    }
    ASSERT_EQ(Blamed(first, second), "p" + std::to_string(bug) + " in f") << seed;
    ASSERT_EQ(FirstDivergence(Trace(first), Trace(second)).value_or(Divergence()).position, noise);
  }
}

TEST(StageFile, AnyBytesAreReadOrRefused) {
  std::mt19937 random(1);
  int read = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string file(sizeof(wire::StageHeader) + random() % 4 * sizeof(wire::StageRecord), '\0');
    for (size_t i = sizeof(uint64_t); i < file.size(); ++i)
      file[i] = static_cast<char>(random() % 40 == 0 ? random() % 6 : 0);
    file[0] = static_cast<char>(file.size());
    const absl::StatusOr<PassTrace> trace = ParsePassTrace(file);
    if (!trace.ok()) continue;
    ++read;
    for (const PassTrace::Step& step : trace->steps)
      ASSERT_LT(std::max(step.name, step.subject), trace->strings.size());
  }
  EXPECT_GT(read, 100);
  EXPECT_LT(read, 4900);
}

TEST(ContentDigest, MasksTemporaryNamesAndNothingElse) {
  const auto alike = [](const std::string& first, const std::string& second) {
    const TemporaryNames names{"/tmp", "/tmp/tree", "other_?? tmpxft_?????????????????"};
    const std::string padding(4090, ' ');
    const ContentDigest a = DigestContent(padding + first, names);
    const ContentDigest b = DigestContent(padding + second, names);
    return a.masked == b.masked && !a.SameBytes(b);
  };
  EXPECT_TRUE(alike("tmpxft_00001a2b_00000000-6_a.ii", "tmpxft_00001a4f_00000000-6_a.ii"));
  EXPECT_TRUE(alike("\"/tmp/ccAbc123.s\" x", "\"/tmp/ccXyz9.s\" x"));
  EXPECT_FALSE(alike("tmpxft_00001a2b_00000000-6_a.ii", "tmpxft_00001a2b_00000000-6_b.ii"));
  EXPECT_FALSE(alike("/tmp/a/first", "/tmp/a/second"));
  EXPECT_FALSE(alike("/var/tmp/a", "/var/tmp/b"));
  EXPECT_FALSE(alike("/tmp/tree", "/tmp/other"));
}

}  // namespace
}  // namespace lockstep::engine
