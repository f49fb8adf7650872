#include "compiler_core/probes/llvm/guest/codegen_reader.h"

#include <sstream>

#include "gtest/gtest.h"

namespace lockstep::engine::llvm_probe {
namespace {

std::string Part(const std::string& body) { return "define void @f() {\n  " + body + "\n}\n"; }
std::string Module(const std::string& body) { return "; ModuleID = 'a'\n\n" + Part(body); }

std::string Pass(const std::string& name, const std::string& before, const std::string& after) {
  return "*** IR Dump Before " + name + " (option) ***\n" + before + "*** IR Dump After " + name +
         " (option) ***\n" + after;
}

std::string Idle(const std::string& body) { return Pass("Idle", Module(body), Module(body)); }

// A module is broken if it holds the word "bad".
std::optional<BreakingPass> Read(const std::string& printed) {
  CodegenReader reader("f");
  std::istringstream lines(printed);
  for (std::string line; std::getline(lines, line);) reader.ReadLine(line + "\n");
  return reader.Finish([](const std::string& module) {
    return module.find("bad") != std::string::npos ? std::optional(module) : std::nullopt;
  });
}

std::string Blamed(const std::string& printed) {
  return Read(printed).value_or(BreakingPass{.pass = "none"}).pass;
}

TEST(CodegenReaderTest, BlamesTheStartOfTheBreakageThatLasts) {
  const BreakingPass found = Read(Pass("Forgiven", Module("a"), Module("bad")) +
                                  Pass("Mender", Module("bad"), Module("b")) +
                                  Pass("Guilty", Module("b"), Module("bad 1")) +
                                  Pass("Later", Module("bad 1"), Module("bad 2")))
                                 .value_or(BreakingPass());
  EXPECT_EQ(found.pass, "Guilty");
  EXPECT_EQ(found.input, Module("b"));
  EXPECT_EQ(found.complaint, Module("bad 1"));
}

TEST(CodegenReaderTest, BlamesNoPassForABrokenInput) {
  EXPECT_EQ(Blamed(Pass("First", Module("bad"), Module("bad 2"))), "none");
}

TEST(CodegenReaderTest, DoesNotTakeAMessageForPartOfADump) {
  EXPECT_EQ(Blamed(Pass("Last", Module("a"), Module("b")) + "LLVM ERROR: too bad\n"), "none");
}

TEST(CodegenReaderTest, BlamesAPassThatDumpsAPartIfItAloneChangedSomething) {
  const std::string first = Idle("a") + Pass("Region", Part("a"), Part("b"));
  EXPECT_EQ(Blamed(first + Pass("Other", Part("b"), Part("b")) + Idle("bad")), "Region");
  EXPECT_EQ(Blamed(first + Pass("Other", Part("b"), Part("c")) + Idle("bad")), "none");
}

TEST(CodegenReaderTest, LeavesTheOptimisersDumpsAlone) {
  EXPECT_EQ(Blamed(Pass("InlinerPass on", Module("a"), Module("bad"))), "none");
}

TEST(CodegenReaderTest, HeedsTheMachineVerifierOnlyInTheFunctionThatFailed) {
  const std::string report =
      "# After Sinking\n*** Bad machine code: Too few operands ***\n- function:    ";
  EXPECT_EQ(Blamed(report + "f\n"), "Sinking");
  EXPECT_EQ(Blamed(report + "other\n"), "none");
}

}  // namespace
}  // namespace lockstep::engine::llvm_probe
