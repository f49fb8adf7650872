#include "compiler_core/probes/mlir/dump_reader.h"

#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "base/files.h"
#include "compiler_core/trace/stage_reader.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

struct Reading {
  PassTrace trace;
  std::string messages;
};

// The stream comes in pieces of random sizes.
Reading Read(std::string_view stream, std::mt19937& random) {
  const std::string path = testing::TempDir() + "stages";
  setenv(wire::kRunVariable, testing::TempDir().c_str(), 1);
  StageWriter writer(path);
  MlirDumpReader reader(writer, /*many_modules=*/false);
  std::string messages;
  for (size_t size = 0; !stream.empty(); stream.remove_prefix(size)) {
    size = std::min<size_t>(1 + random() % 90, stream.size());
    messages += reader.Read(stream.substr(0, size));
  }
  messages += reader.Finish();
  reader.BlameInvalidIr();
  return {*ParsePassTrace(*ReadFile(path)), messages};
}

std::string Valid(const std::string& name, size_t constant = 0) {
  return "func.func @" + name + "() {\n  %0 = arith.constant " + std::to_string(constant) + "\n}\n";
}

std::string Invalid(const std::string& name) {
  return R"("func.func"() <{sym_name = ")" + name + "\"}> ({\n}) : () -> ()\n";
}

std::string Dump(const std::string& title, const std::string& ir) {
  return "// -----// IR Dump " + title + " (option) //----- //\n" + ir + "\n";
}

std::string Pass(const std::string& name, const std::string& before, const std::string& after) {
  return Dump("Before " + name, before) + Dump("After " + name, after);
}

TEST(MlirDumpReader, FindsEveryPassAndChangeAndHandsBackEveryMessage) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::string stream;
    std::string messages;
    std::map<std::string, size_t> constants;
    // A pass, its function, and whether it changed that.
    std::vector<std::tuple<std::string, std::string, bool>> expected;
    for (size_t i = random() % 12; i > 0; --i) {
      const std::string function(1, static_cast<char>('f' + random() % 3));
      if (!constants.contains(function)) expected.emplace_back("front end", function, true);
      const size_t before = constants[function];
      const size_t after = constants[function] += random() % 2;
      const std::string pass = "mlir::Pass" + std::to_string(i);
      expected.emplace_back(pass, function, before != after);
      const std::string message = random() % 2 == 0 ? "a.mlir:1:1: remark: " + pass + "\n" : "";
      stream += Pass(pass, Valid(function, before), Valid(function, after)) + message;
      messages += message;
    }
    const auto [trace, handed_back] = Read(stream, random);
    decltype(expected) found;
    std::map<uint32_t, uint64_t> digests;
    for (const PassTrace::Step& step : trace.steps) {
      found.emplace_back(trace.NameOf(step), trace.SubjectOf(step),
                         std::exchange(digests[step.subject], step.exact) != step.exact);
    }
    ASSERT_EQ(found, expected) << seed;
    ASSERT_EQ(handed_back, messages) << seed;
    ASSERT_THAT(trace.outputs, IsEmpty()) << seed;
  }
}

TEST(MlirDumpReader, BlamesTheFirstBreakageThatLasts) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    std::mt19937 random(seed);
    const std::string stream = Pass("Opens", Valid("f"), Invalid("f")) +
                               Pass("Closes", Invalid("f"), Valid("f")) +
                               Pass("Inherits", Invalid("h"), Invalid("h")) +
                               Pass("(anonymous namespace)::Breaks", Valid("g", 7), Invalid("g")) +
                               Pass("Later", Valid("f"), Invalid("f"));
    EXPECT_THAT(Read(stream, random).trace.outputs,
                ElementsAre(Pair("broken by Breaks", Valid("g", 7))));
  }
}

}  // namespace
}  // namespace lockstep::engine
