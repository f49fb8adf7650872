#include "compiler_core/probes/llvm/guest/dump_reader.h"

#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "base/files.h"
#include "compiler_core/probes/llvm/guest/dump_text.h"
#include "compiler_core/trace/stage_reader.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::engine::llvm_probe {
namespace {

using ::testing::ElementsAre;

struct Reading {
  std::vector<std::string> steps;
  std::string running;
  std::string emitter;
  std::string messages;
};

Reading Read(std::string_view stream, size_t piece_size) {
  const std::string run = testing::TempDir() + "run";
  const std::string stages = run + "/" + wire::kStageFolder;
  RemoveTree(run);
  EXPECT_TRUE(MakeDirectories(stages).ok());
  setenv(wire::kRunVariable, run.c_str(), 1);
  StageWriter writer;
  DumpReader reader(writer);
  for (size_t at = 0; at < stream.size(); at += piece_size) {
    reader.Read(stream.substr(at, piece_size));
  }
  reader.Finish();

  const PassTrace trace =
      *ParsePassTrace(*ReadFile(std::filesystem::directory_iterator(stages)->path()));
  Reading reading = {{}, trace.running, trace.emitter, reader.TakeMessages()};
  for (const PassTrace::Step& step : trace.steps) {
    reading.steps.push_back(trace.NameOf(step) + ":" + trace.SubjectOf(step) +
                            (step.exact == 0 ? " gone" : ""));
  }
  return reading;
}

constexpr std::string_view kStream = R"ir(a.c:1:1: warning: early
*** IR Dump At Start ***
; ModuleID = 'a.c'

define void @"odd\22 name"() {
  ret void
}

declare void @dead()
Running pass: FirstPass on odd" name (1 instruction)
a.c:2:1: remark: during a pass
  indented detail
)ir"
                                     "\033[0m"
                                     R"ir(; *** IR Dump After FirstPass on odd" name ***
define void @"odd\22 name"() {
  unreachable
}
*** IR Dump After FirstPass on odd" name filtered out ***
Running pass: LoopPass on Loop at depth 1 containing: %a<header>
*** IR Dump After LoopPass on Loop at depth 1 containing: %a<header> ***

; Loop:
a:                                                ; preds = %a
  br label %a
note: after a loop
Running pass: SweepPass on [module]
*** IR Dump After SweepPass on [module] ***
; ModuleID = 'a.c'
define void @"odd\22 name"() {
  unreachable
}
Pass Arguments:  -tti
Target Transform Information
  ModulePass Manager
    FunctionPass Manager
      Toy Assembly Printer
      Free MachineFunction
[2020-01-01 00:00:00.0] 0x1     Executing Pass 'Pick on sight' on Function 'odd" name'...
# *** IR Dump After Pick on sight (pick) ***:
# Machine code for function odd" name: IsSSA

bb.0:
# End machine code for function odd" name.

[2020-01-01 00:00:00.0] 0x1     Executing Pass 'Toy Assembly Printer' on Function 'odd" name'...
error: no newline)ir";

TEST(DumpReaderTest, SeparatesDumpsFromMessagesInPiecesOfAnySize) {
  for (const size_t piece_size : {1, 7, 4096}) {
    const Reading reading = Read(kStream, piece_size);
    EXPECT_THAT(reading.steps, ElementsAre("front end:", "front end:odd\" name", "front end:dead",
                                           "FirstPass:odd\" name", "LoopPass:odd\" name",
                                           "SweepPass:", "SweepPass:odd\" name",
                                           "SweepPass:dead gone", "Pick on sight:odd\" name"));
    EXPECT_EQ(reading.emitter, "emitter (Toy Assembly Printer)");
    EXPECT_EQ(reading.running, reading.emitter);
    EXPECT_EQ(reading.messages,
              "a.c:1:1: warning: early\na.c:2:1: remark: during a pass\n  indented detail\n"
              "\033[0mnote: after a loop\nerror: no newline");
  }
}

TEST(DumpReaderTest, SurvivesDamagedStreams) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string stream(kStream);
    for (int cut = 0; cut < 10; ++cut) stream.erase(random() % stream.size(), random() % 20);
    EXPECT_LE(Read(stream, 64).messages.size(), stream.size());
  }
}

TEST(DumpTextTest, IgnoresNumbersThatCountThroughTheModule) {
  const SubjectDigests digests = DigestText("call @f() #1, !a !7, !b !8\n");
  EXPECT_EQ(digests, DigestText("call @f() #4, !a !30, !b !2\n"));
  EXPECT_NE(digests, DigestText("call @f() #1, !a !7, !b !7\n"));
  EXPECT_NE(DigestText("asm \"mov #1\"\n"), DigestText("asm \"mov #2\"\n"));
  EXPECT_EQ(DigestText("DBG_VALUE <0x55aa10>\n", true), DigestText("DBG_VALUE <0x7f0020>\n", true));
}

TEST(DumpTextTest, ShapeLeavesOutLocalNamesAndUseListOrder) {
  const SubjectDigests digests = DigestText("a:  ; preds = %b, %c\n  %x = add %y, %x\n");
  for (const char* text :
       {"a:  ; preds = %c, %b\n  %x = add %y, %x\n", "long:; preds = %b, %c\n  %1 = add %0, %1\n",
        "a:  ; preds = %b, %c\n  %x = add %y, %x\n  uselistorder %x, { 1, 0 }\n"}) {
    EXPECT_EQ(DigestText(text).shape, digests.shape) << text;
    EXPECT_NE(DigestText(text).exact, digests.exact) << text;
  }
  EXPECT_NE(DigestText("a:\n  %x = add %x, %y\n").shape, digests.shape);
}

}  // namespace
}  // namespace lockstep::engine::llvm_probe
