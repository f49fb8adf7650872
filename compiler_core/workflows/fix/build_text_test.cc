#include "compiler_core/workflows/fix/cmake_text.h"
#include "compiler_core/workflows/fix/shell_text.h"
#include "gtest/gtest.h"

namespace lockstep::engine::fix {
namespace {

BuildRemedy Adding(const char* program, const char* flag, const char* unit = "/src/a.c") {
  BuildRemedy remedy{.unit = unit};
  remedy.change.set_called(program);
  remedy.change.add_arguments(flag);
  return remedy;
}

TEST(CMakeText, CodeGoesAfterTheBlockThatEnablesTheLastLanguage) {
  const std::string head =
      "# project(no)\nPROJECT (a\n  DESCRIPTION \")\" )  # b\nif(GPU)\n  "
      "enable_language(CUDA)\nendif()\n";
  const std::string tail = "add_library(a a.cu)\nenable_language(C)\n";
  const std::string once = WithCMakeCode(head + tail, "one()\n");
  EXPECT_EQ(WithCMakeCode(WithCMakeCode(once, "two()\n"), "one()\n"),
            head + "\n# These settings make the build reproducible.\none()\ntwo()\n\n" + tail);
  EXPECT_EQ(EndOfPreamble("add_library(a a.c)\n"), 0);
}

TEST(CMakeText, AFlagForEachFileGoesIntoTheRule) {
  EXPECT_EQ(CMakeCodeFor(Adding("cc", "-seed={output}", "/src/a.cu"), true),
            "string(APPEND CMAKE_CUDA_COMPILE_OBJECT \" -seed=<OBJECT>\")\n");
}

TEST(ShellText, FlagsGoOnCallsAlone) {
  EXPECT_EQ(ScriptWith("Z=/bin/gzip\necho gzip 'a; gzip' # gzip\nA=1 $Z -c \\\n a 2>&1 | gzip>b",
                       Adding("gzip", "-n").change, ""),
            "Z=/bin/gzip\necho gzip 'a; gzip' # gzip\nA=1 $Z -c \\\n a -n 2>&1 | gzip -n>b");
  EXPECT_EQ(ScriptWith("echo gzip", Adding("gzip", "-n").change, ""), "");
}

TEST(ShellText, AHereDocumentIsNoCommand) {
  const std::string document = "cat >help <<-'END'\ngzip yours\n\tEND\n";
  EXPECT_EQ(ScriptWith(document + "gzip a\n", Adding("gzip", "-n").change, ""),
            document + "gzip a -n\n");
}

TEST(ShellText, AMakefileGetsTheVariableThatItsRecipesUse) {
  const std::string text = "K := mycc\nmycc: a\n\t@$(K) $(KFLAGS) -c $< -o $@\n";
  BuildRemedy remedy = Adding("mycc", "-x={output}");
  EXPECT_EQ(MakefileWith(text, remedy, ""), text + "\nKFLAGS += -x=$@\n");
  remedy.way = Way::kCalls;
  EXPECT_EQ(MakefileWith(text, remedy, ""), text.substr(0, text.size() - 1) + " -x=$@\n");
}

TEST(Draft, LinesFollowTheirEdits) {
  EXPECT_EQ(LineAfter("a\nb\nc\n", "import\na\nB\nc\n", 2), 3);
  EXPECT_EQ(LineAfter("a\nb\nc\n", "import\na\nB\nc\n", 3), 4);
  EXPECT_EQ(NewLines("a\nb\nc\n", "import\na\nB\nc\n"), (std::set{1, 3}));
}

}  // namespace
}  // namespace lockstep::engine::fix
