#include "client/options/suite.h"

#include <random>

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::client {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

constexpr std::string_view kSuites = R"(# Two suites.
[suite.other]
command = ["true"]

[suite.kernels]
command = ["sh", "-c", """
make
make doc"""]
runs = 3
seed = "18446744073709551615"
vary = ["all", "-path"]
timeout = "1m30s"
output = ["build/*.o", "-"]
ignore = "*.log"
root = ".."
trace = "full"
strict = true
no-explain = false
json = "out/check.json"
env = { CC = "clang", SOURCE_DATE_EPOCH = 0 }
)";

absl::StatusOr<CheckOptions> Parse(std::string_view text, std::string_view name = "kernels") {
  return ParseSuite(name, text, "/tree/sub/lockstep.toml");
}

std::string Mistake(const std::string& text) {
  return absl::StrReplaceAll(Parse(text).status().message(), {{"/tree/sub/lockstep.toml", "FILE"}});
}

TEST(SuiteTest, ReadsEveryKindOfKey) {
  const CheckOptions options = Parse(kSuites).value();
  const v1::CheckRequest& request = options.request;
  EXPECT_THAT(request.command(), ElementsAre("sh", "-c", "make\nmake doc"));
  EXPECT_EQ(request.suite(), "kernels");
  EXPECT_EQ(request.directory(), "/tree/sub");
  EXPECT_EQ(request.runs(), 3);
  EXPECT_EQ(request.seed(), UINT64_MAX);
  EXPECT_EQ(request.vary(), "all,-path");
  EXPECT_EQ(request.timeout_ms(), 90'000);
  EXPECT_THAT(request.outputs(), ElementsAre("build/*.o", "-"));
  EXPECT_THAT(request.ignores(), ElementsAre("*.log"));
  EXPECT_EQ(request.root(), "/tree");
  EXPECT_TRUE(request.full_trace());
  EXPECT_TRUE(request.strict());
  EXPECT_FALSE(request.no_explain());
  EXPECT_EQ(options.json, "/tree/sub/out/check.json");
  EXPECT_THAT(request.fixed_environment(), ElementsAre("CC=clang", "SOURCE_DATE_EPOCH=0"));
}

TEST(SuiteTest, ByteOrderMarkAndCrlfChangeNothing) {
  const std::string windows = "\xef\xbb\xbf" + absl::StrReplaceAll(kSuites, {{"\n", "\r\n"}});
  EXPECT_EQ(Parse(windows).value().request.SerializeAsString(),
            Parse(kSuites).value().request.SerializeAsString());
  EXPECT_THAT(Mistake(windows + "run = 1\r\n"), StartsWith("FILE:21: "));
}

TEST(SuiteTest, PointsAtMistakes) {
  const std::string head = "[suite.kernels]\ncommand = ['make']\n";
  EXPECT_EQ(Mistake(head + "outputs = []"),
            "FILE:3: unknown key 'outputs'; did you mean 'output'?");
  EXPECT_EQ(Mistake(head + "no_explain = true"),
            "FILE:3: unknown key 'no_explain'; did you mean 'no-explain'?");
  EXPECT_EQ(Mistake(head + "environment = {}"),
            "FILE:3: unknown key 'environment'; did you mean 'env'?");
  EXPECT_THAT(Mistake(head + "colour = 1"),
              StartsWith("FILE:3: unknown key 'colour'; the keys are command, source, env"));
  EXPECT_EQ(Mistake(head + "runs = 1"),
            "FILE:3: runs takes a whole number from 2 to 1000, not '1'");
  EXPECT_EQ(Mistake(head + "runs = 2.5"), "FILE:3: runs takes a whole number");
  EXPECT_EQ(Mistake(head + "strict = 'yes'"), "FILE:3: strict takes true or false, without quotes");
  EXPECT_EQ(Mistake(head + "output = [1]"), "FILE:3: output takes a string or an array of strings");
  EXPECT_EQ(Mistake(head + "\nenv.X = true"), "FILE:4: env.X takes a string: put it in quotes");
  EXPECT_THAT(Mistake(head + "vary = all"), StartsWith("FILE:3: "));
  EXPECT_THAT(Mistake(head + "[suite.other]\ncommand = 'make -j4'"),
              StartsWith("FILE:4: command takes an array of strings"));
  EXPECT_EQ(Mistake("\n[suite.kernels]"),
            R"(FILE:2: suite 'kernels' needs a command, such as command = ["make"])");
  EXPECT_EQ(Mistake("[suites.kernels]"),
            "FILE:1: unexpected 'suites': settings go under [suite.NAME] or [ci]");
  EXPECT_EQ(Mistake("[suite]\ncommand = ['make']"),
            "FILE:2: a suite is a table with a name, such as [suite.kernels]");
  for (const char* text : {"é = 1", "a = é", "a = [1 é]", "[[", "[=]"})
    EXPECT_THAT(Mistake(text), StartsWith("FILE:1:")) << text;
  EXPECT_EQ(Mistake("\xff\xfe["), "FILE:1: this is UTF-16; save it as UTF-8");
  EXPECT_EQ(Mistake("[suite.kernel]\ncommand = ['make']"),
            "there is no suite 'kernels' in FILE; did you mean 'kernel'?");
  EXPECT_EQ(
      Mistake(""),
      "there is no suite 'kernels' in FILE (it has none); to check a command, put -- before it");
}

TEST(SuiteTest, ADamagedFileIsReadOrNamed) {
  std::mt19937 random(1);
  constexpr std::string_view kNoise = "[]{}\"'=.,#\\\n\r -_0e:\xff";
  for (int i = 0; i < 5000; ++i) {
    std::string text(kSuites);
    for (int edit = 0; edit < 3; ++edit) {
      text.replace(random() % text.size(), random() % 3, random() % 2,
                   kNoise[random() % kNoise.size()]);
    }
    if (const auto options = Parse(text); options.ok()) {
      EXPECT_FALSE(options->request.command().empty()) << text;
    } else {
      EXPECT_THAT(options.status().message(), testing::HasSubstr("/tree/sub/lockstep.toml"))
          << text;
    }
  }
}

TEST(SuiteTest, TheNearestFileCounts) {
  const std::string top = testing::TempDir() + "suites";
  ASSERT_TRUE(MakeDirectories(top + "/near/deep").ok());
  ASSERT_TRUE(WriteFile(top + "/lockstep.toml", "[suite.far]\ncommand = ['a']").ok());
  ASSERT_TRUE(WriteFile(top + "/near/lockstep.toml", kSuites).ok());
  EXPECT_EQ(LoadSuite("kernels", top + "/near/deep").value().request.directory(), top + "/near");
  EXPECT_FALSE(LoadSuite("far", top + "/near/deep").ok());
}

}  // namespace
}  // namespace lockstep::client
