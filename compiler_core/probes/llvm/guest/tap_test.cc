// Runs real compilers through the tap, and each command without it too.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "compiler_core/probes/llvm/guest/dump_run.h"
#include "compiler_core/trace/directives.h"
#include "compiler_core/trace/stage_reader.h"
#include "compiler_core/trace/wire.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::engine::llvm_probe {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::SizeIs;

constexpr char kIr[] = R"(
target triple = "x86_64-unknown-linux-gnu"
@total = global i32 0
define internal i32 @twice(i32 %x) {
  %y = mul i32 %x, 2
  ret i32 %y
}
define i32 @sum(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %d = call i32 @twice(i32 %i)
  %next = add i32 %d, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %d
})";
constexpr char kSource[] = R"(
static int twice(int x) { return x * 2; }
int sum(int n) { int s = 0; while (n--) s += twice(s ^ n); return s; })";

// "PASS:SUBJECT" for each step, or for those that changed their subject.
std::vector<std::string> Steps(const PassTrace& trace, bool changes_only = false) {
  std::vector<std::string> steps;
  std::map<uint32_t, uint64_t> last;
  for (const PassTrace::Step& step : trace.steps) {
    if (std::exchange(last[step.subject], step.exact) == step.exact && changes_only) continue;
    steps.push_back(absl::StrCat(trace.NameOf(step), ":", trace.SubjectOf(step),
                                 step.exact == 0 ? " gone" : ""));
  }
  return steps;
}

std::vector<uint64_t> Digests(const PassTrace& trace) {
  std::vector<uint64_t> digests;
  for (const PassTrace::Step& step : trace.steps) digests.push_back(step.exact);
  return digests;
}

// The parameter is the compiler's name.
class TapTest : public testing::TestWithParam<std::string> {
 protected:
  struct Outcome {
    int status = 0;
    // Every file of the working directory, standard output and standard error among them.
    std::map<std::string, std::string> files;
    std::vector<PassTrace> traces;
  };

  void SetUp() override {
    if (!fs::exists(compiler_)) GTEST_SKIP() << compiler_ << " is not installed";
  }

  bool native() const { return GetParam().ends_with("-22"); }

  // `arguments` may hold the shell's redirections.
  Outcome Run(const std::string& arguments, bool tapped = true) {
    const std::string work = root_ + "/tree/";
    const std::string run = root_ + "/run/";
    RemoveTree(root_);
    fs::create_directories(work);
    fs::create_directories(run + wire::kStageFolder);
    for (const auto& [name, text] : inputs_) EXPECT_TRUE(WriteFile(work + name, text).ok());
    std::string& directives = run_files_[wire::kDirectiveFile] = "";
    for (const Message& message : MessagesOf(directives_)) directives += EncodeMessage(message);
    for (const auto& [name, text] : run_files_) EXPECT_TRUE(WriteFile(run + name, text).ok());
    const std::string command =
        absl::StrCat("cd ", work, " && ulimit -c 0 && exec env LLVM_DISABLE_SYMBOLIZATION=1 ",
                     environment_, " TEST_COMPILER=", compiler_, " TEST_RUNTIME=", runtime_,
                     tapped ? absl::StrCat(" ", wire::kRunVariable, "=", run) : "", " ", built_,
                     "/test_tap ", GetParam().starts_with("clang") ? "-no-canonical-prefixes " : "",
                     arguments, " >stdout 2>stderr");
    // NOLINTNEXTLINE(bugprone-command-processor): the tests need redirections.
    Outcome outcome = {.status = std::system(command.c_str())};
    for (const auto& file : fs::directory_iterator(work)) {
      outcome.files[file.path().filename()] = *ReadFile(file.path());
    }
    for (const auto& file : fs::directory_iterator(run + wire::kStageFolder)) {
      outcome.traces.push_back(*ParsePassTrace(*ReadFile(file.path())));
    }
    return outcome;
  }

  // Checks that the tap changes nothing, and returns the traces.
  std::vector<PassTrace> Traces(const std::string& arguments, bool succeeds = true) {
    const Outcome bare = Run(arguments, /*tapped=*/false);
    const Outcome tapped = Run(arguments);
    EXPECT_EQ(bare.status == 0, succeeds) << arguments << "\n" << bare.files.at("stderr");
    EXPECT_EQ(tapped.status, bare.status) << arguments;
    EXPECT_EQ(tapped.files.at("stderr"), bare.files.at("stderr")) << arguments;
    EXPECT_TRUE(tapped.files == bare.files) << arguments;
    return tapped.traces;
  }

  PassTrace Trace(const std::string& arguments, bool succeeds = true) {
    const std::vector<PassTrace> traces = Traces(arguments, succeeds);
    EXPECT_THAT(traces, SizeIs(1)) << arguments;
    return traces.empty() ? PassTrace() : traces.front();
  }

  const std::string root_ = testing::TempDir() + "tap";
  const std::string built_ = fs::absolute("compiler_core/probes/llvm/guest");
  std::string compiler_ = "/usr/bin/" + GetParam();
  std::string runtime_ = built_;
  std::string environment_;
  std::map<std::string, std::string> inputs_ = {{"a.ll", kIr}, {"a.c", kSource}};
  std::map<std::string, std::string> run_files_;
  Directives directives_;
};

class OptTest : public TapTest {};
class LlcTest : public TapTest {};
class ClangTest : public TapTest {};
class PluginTest : public TapTest {};
class DumpTest : public TapTest {};
INSTANTIATE_TEST_SUITE_P(Real, OptTest, testing::Values("opt-14", "opt-19", "opt-22"));
INSTANTIATE_TEST_SUITE_P(Real, LlcTest, testing::Values("llc-14", "llc-19", "llc-22"));
INSTANTIATE_TEST_SUITE_P(Real, ClangTest, testing::Values("clang-19", "clang-22"));
INSTANTIATE_TEST_SUITE_P(Real, PluginTest, testing::Values("opt-22"));
INSTANTIATE_TEST_SUITE_P(Real, DumpTest, testing::Values("opt-19"));

TEST_P(OptTest, NamesThePassThatMadeEachChange) {
  const PassTrace trace = Trace(
      "'-passes=function(sroa,instcombine,loop(loop-deletion)),internalize,globaldce' "
      "-internalize-public-api-list=total a.ll -o a.bc");
  EXPECT_THAT(Steps(trace), IsSupersetOf({"SROAPass:twice", "LoopDeletionPass:sum"}));
  const std::vector<std::string> changes = Steps(trace, /*changes_only=*/true);
  EXPECT_THAT(changes, IsSupersetOf({"front end:", "front end:twice", "front end:sum",
                                     "InstCombinePass:twice", "InternalizePass:sum",
                                     "GlobalDCEPass:twice gone", "GlobalDCEPass:sum gone"}));
  EXPECT_THAT(changes, Not(Contains(HasSubstr("SROA"))));
  EXPECT_THAT(Steps(trace), Not(Contains(ContainsRegex("Adaptor|PassManager"))));
  EXPECT_EQ(trace.emitter, "emitter (bitcode writer)");
  EXPECT_EQ(trace.running, "");
}

TEST_P(OptTest, CapturesEachVersionOfOneSubject) {
  directives_.capture = "twice";
  const PassTrace trace = Trace("-passes=sroa,instcombine -verify-each -S a.ll -o b.ll");
  ASSERT_THAT(trace.texts, SizeIs(2));
  EXPECT_THAT(trace.texts.begin()->second, HasSubstr("mul i32"));
  EXPECT_THAT(trace.texts.rbegin()->second, HasSubstr("shl"));
  EXPECT_EQ(trace.NameOf(trace.steps[trace.texts.rbegin()->first]), "InstCombinePass");
}

TEST_P(OptTest, BlamesTheFrontEndForBadInput) {
  inputs_["a.ll"] = "define nonsense";
  EXPECT_EQ(Trace("-O2 a.ll -o a.bc", /*succeeds=*/false).running, "front end");
}

TEST_P(OptTest, TracesStreamsIfThatNeedsNoSecondTry) {
  EXPECT_EQ(Trace("-O2 -S <a.ll").steps.empty(), !native());
  directives_.full_trace = true;
  EXPECT_THAT(Steps(Trace("-O2 -S <a.ll")), Contains("InlinerPass:sum"));
}

TEST_P(OptTest, KeepsTheUsersOwnDumps) {
  EXPECT_EQ(Trace("-passes=sroa -print-after-all a.ll -o a.bc").steps.empty(), !native());
}

TEST_P(OptTest, KnowsARenamedCopyAndNoLookAlike) {
  EXPECT_THAT(Traces("--version"), IsEmpty());
  const std::string copy = testing::TempDir() + "renamed";
  fs::copy_file(compiler_, copy, fs::copy_options::overwrite_existing);
  compiler_ = copy;
  EXPECT_THAT(Steps(Trace("-passes=sroa a.ll -o a.bc")), Contains("SROAPass:sum"));
  compiler_ = testing::TempDir() + "opt";
  fs::copy_file("/bin/echo", compiler_, fs::copy_options::overwrite_existing);
  EXPECT_THAT(Traces("-passes=sroa a.ll -o a.bc"), IsEmpty());
}

TEST_P(LlcTest, FollowsAFunctionIntoMachineCode) {
  directives_.capture = "sum";
  const PassTrace trace = Trace("a.ll -o a.s");
  EXPECT_THAT(Steps(trace), Contains("Loop Strength Reduction:sum"));
  EXPECT_THAT(Steps(trace, /*changes_only=*/true),
              IsSupersetOf({"front end:sum", "X86 DAG->DAG Instruction Selection:sum",
                            "Virtual Register Rewriter:sum"}));
  EXPECT_THAT(trace.texts.rbegin()->second, HasSubstr("CALL64"));
  EXPECT_EQ(trace.emitter, "emitter (X86 Assembly Printer)");
  EXPECT_EQ(Digests(trace), Digests(Trace("a.ll -o a.s")));
}

TEST_P(LlcTest, LeavesOtherTargetsAndModesAsTheyAre) {
  for (const std::string options :
       {"-mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a", "-mtriple=nvptx64", "-mtriple=aarch64 -O0",
        "-mtriple=aarch64 -enable-machine-outliner", "-stop-after=greedy"}) {
    EXPECT_THAT(Steps(Trace(options + " a.ll -o out")), Contains("front end:sum")) << options;
  }
  Trace("-print-after-all a.ll -o a.s");
  Trace("-debug-pass=Structure a.ll -o a.s");
}

TEST_P(LlcTest, DiesAsTheCompilerDoesAndNamesThePass) {
  inputs_["a.ll"] = R"(declare i32 @llvm.amdgcn.workitem.id.x()
                       define i32 @f() { %x = call i32 @llvm.amdgcn.workitem.id.x()  ret i32 %x })";
  const Outcome bare = Run("-mtriple=x86_64 a.ll -o a.s", /*tapped=*/false);
  const Outcome tapped = Run("-mtriple=x86_64 a.ll -o a.s");
  EXPECT_TRUE(WIFSIGNALED(tapped.status));
  EXPECT_EQ(tapped.status, bare.status);
  // The frames that follow hold addresses.
  const auto report = [](const std::string& text) { return text.substr(0, text.find("without")); };
  EXPECT_EQ(report(tapped.files.at("stderr")), report(bare.files.at("stderr")));
  ASSERT_THAT(tapped.traces, SizeIs(1));
  EXPECT_EQ(tapped.traces[0].running, "X86 DAG->DAG Instruction Selection");
}

TEST_P(ClangTest, TracesFromFrontEndToEmitter) {
  const std::string arguments = "-O2 -g -Werror -grecord-command-line -frecord-command-line -c a.c";
  const PassTrace trace = Trace(arguments);
  EXPECT_THAT(Steps(trace, /*changes_only=*/true),
              IsSupersetOf({"front end:sum", "InlinerPass:sum", "Virtual Register Rewriter:sum"}));
  EXPECT_THAT(Steps(trace), Contains(HasSubstr(":twice gone")));
  EXPECT_EQ(trace.emitter, "emitter (X86 Assembly Printer)");
  EXPECT_EQ(Digests(trace), Digests(Trace(arguments)));
}

TEST_P(ClangTest, TracesEachKindOfCompile) {
  directives_.full_trace = true;
  inputs_["options"] = "-O1 '-DA=b c' @more";
  inputs_["more"] = "-c a.c";
  for (const std::string arguments :
       {"-O0 -c a.c", "-O2 -flto -c a.c", "-O1 -flto=thin -c a.c", "@options",
        "-x c -S -o - - <a.c", "-O2 -Rpass=.* -Rpass-missed=.* -fcolor-diagnostics -c a.c"}) {
    const PassTrace trace = Trace(arguments);
    EXPECT_THAT(Steps(trace), Contains("front end:sum")) << arguments;
    EXPECT_THAT(trace.emitter, HasSubstr("emitter")) << arguments;
  }
}

TEST_P(ClangTest, TracesEachJobOnce) {
  inputs_["b.c"] = "int other(void) { return 1; }";
  inputs_["k.hip"] = "__attribute__((device)) int k(int x) { return x; }";
  const std::string no_sdk = " -nogpuinc -nogpulib --cuda-device-only -S k.hip";
  for (const std::string& arguments : std::vector<std::string>{
           "-c a.c b.c", "-x hip --offload-arch=gfx90a --offload-arch=gfx908" + no_sdk,
           "-w -x cuda --offload-arch=sm_52 --offload-arch=sm_60" + no_sdk}) {
    const std::vector<PassTrace> traces = Traces(arguments);
    ASSERT_THAT(traces, SizeIs(2)) << arguments;
    for (const PassTrace& trace : traces) EXPECT_THAT(Steps(trace), Contains("front end:"));
  }
}

TEST_P(ClangTest, LeavesOtherCallsAlone) {
  for (const std::string arguments : {"--version", "-E a.c", "-fsyntax-only a.c", "-### -c a.c"}) {
    EXPECT_THAT(Traces(arguments), IsEmpty()) << arguments;
  }
  Trace("-v -c a.c");
  // The linker is a child that could not load the plugin.
  if (fs::exists("/usr/bin/ld")) Trace("-nostdlib -shared -fPIC a.c -o a.so");
}

TEST_P(ClangTest, FailsAsTheCompilerDoes) {
  inputs_["a.c"] = "int f() { return missing; }";
  EXPECT_EQ(Trace("-c a.c", /*succeeds=*/false).running, "front end");
  inputs_["a.c"] = "#pragma clang __debug crash";
  const std::string arguments = "-fno-crash-diagnostics -c a.c";
  EXPECT_EQ(Run(arguments).status, Run(arguments, /*tapped=*/false).status);
}

TEST_P(PluginTest, SeesUseListOrder) {
  const std::string arguments = "-passes=dce a.ll -o a.bc";
  const PassTrace plain = Trace(arguments);
  inputs_["a.ll"] = absl::StrReplaceAll(kIr, {{"%d\n}", "%d\n uselistorder i32 %d, {1, 0}\n}"}});
  const PassTrace reordered = Trace(arguments);
  ASSERT_EQ(Steps(plain)[2], "front end:sum");
  EXPECT_NE(plain.steps[2].exact, reordered.steps[2].exact);
  EXPECT_EQ(plain.steps[2].shape, reordered.steps[2].shape);
}

TEST_P(PluginTest, GivesWayToDumpsIfItCannotBeLoaded) {
  // A library that needs what libLLVM lacks stands for a plugin that does not fit.
  runtime_ = testing::TempDir();
  fs::copy_file("/proc/self/exe", runtime_ + "/liblockstep_llvm22.so",
                fs::copy_options::overwrite_existing);
  EXPECT_THAT(Steps(Trace("-O2 a.ll -o a.bc")), Contains("InlinerPass:sum"));
  EXPECT_TRUE(fs::exists(root_ + "/run/" + kDumpBudgetFile));
}

TEST_P(PluginTest, RecordsWhatALargeModulesPassesAddAndRemove) {
  for (int copy = 0; copy < 80; ++copy) {
    absl::StrAppend(&inputs_["a.ll"], "\ndefine i32 @f", copy, "(i32 %x) {", R"(
        %less = icmp slt i32 %x, 7  %y = select i1 %less, i32 %x, i32 7  ret i32 %y })");
  }
  EXPECT_THAT(Steps(Trace("'-passes=function(instcombine),cgscc(inline)' a.ll -o a.bc"),
                    /*changes_only=*/true),
              IsSupersetOf({"InstCombinePass:llvm.smin.i32", "InstCombinePass:", "InlinerPass:sum",
                            "end of call graph passes:twice gone"}));
}

TEST_P(PluginTest, CapturingDoesNotMoveTheCompilersAllocations) {
  environment_ = "LD_PRELOAD=" + built_ + "/libtest_heap.so setarch -R env";
  for (const std::string tool : {"opt-22", "llc-22"}) {
    compiler_ = "/usr/bin/" + tool;
    directives_ = {};
    const Outcome plain = Run("-O2 a.ll -o out");
    if (plain.traces.empty()) GTEST_SKIP() << "cannot turn ASLR off: " << plain.files.at("stderr");
    EXPECT_THAT(plain.files.at("stderr"), HasSubstr("seeded heap: "));
    for (const std::string subject : {"", "sum"}) {
      directives_.capture = subject;
      const Outcome capturing = Run("-O2 a.ll -o out");
      EXPECT_THAT(capturing.traces.at(0).texts, Not(IsEmpty()));
      EXPECT_EQ(capturing.files.at("stderr"), plain.files.at("stderr")) << tool << " " << subject;
    }
  }
}

TEST_P(DumpTest, StartsAgainWithoutDumpsWhenTheBudgetRunsOut) {
  for (const uint64_t spent : {kDumpBudget - 1000, kDumpBudget}) {
    run_files_[kDumpBudgetFile] = std::string(reinterpret_cast<const char*>(&spent), sizeof spent);
    EXPECT_THAT(Trace("-O2 -pass-remarks=.* a.ll -o a.bc").steps, IsEmpty());
  }
  directives_.full_trace = true;
  EXPECT_THAT(Trace("-O2 -pass-remarks=.* a.ll -o a.bc").steps, Not(IsEmpty()));
}

TEST_P(DumpTest, NeverStopsACompileThatOverwritesItsInput) {
  EXPECT_THAT(Trace("-O2 -S a.ll -o ./a.ll").steps, IsEmpty());
}

}  // namespace
}  // namespace lockstep::engine::llvm_probe
