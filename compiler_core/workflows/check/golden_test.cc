// Whole checks of a fake compiler, from the request to the stored message. No process is started.
// testdata/NAME.golden holds each result, without the fields that depend on the machine.
//
// To rewrite the golden files:  ./dev bazel run //compiler_core/workflows/check:golden_test

#include <cstdlib>
#include <functional>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "compiler_core/workflows/check/checker.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

// What the fake compiler does in one run.
struct Behaviour {
  // The content of the file "out". If this is empty, the compiler fails and prints `error`.
  std::string output;
  std::string error;
  // The processes that it leaves running.
  std::set<std::string> left_running;
};

// Makes the record of a run in which one traced process, "mycc", behaves as the function says.
class FakeRunner : public Runner {
 public:
  explicit FakeRunner(std::function<Behaviour(const RunRequest&)> compile)
      : compile_(std::move(compile)) {}

  absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) override {
    std::vector<Run> runs;
    for (const RunRequest& request : requests) runs.push_back(RunOne(request));
    return runs;
  }
  int width() const override { return 2; }

 private:
  Run RunOne(const RunRequest& request) {
    const Behaviour behaviour = compile_(request);
    auto run = std::make_shared<RunRecord>();
    run->conditions = request.conditions;
    run->exit_code = behaviour.output.empty() ? 1 : 0;
    run->seconds = 1;
    run->killed = behaviour.left_running;
    run->folder = absl::StrCat(testing::TempDir(), "/run", count_++);
    EXPECT_TRUE(MakeDirectories(run->folder).ok());
    EXPECT_TRUE(WriteFile(absl::StrCat(run->folder, "/", kStderrFile), behaviour.error).ok());
    run->files["-"].digest = DigestContent("");

    RunTrace& trace = run->trace;
    trace.tree = trace.shown_tree = request.job->directory;
    trace.temporary_folder = "/fake/tmp";
    Process& process = trace.processes.emplace_back();
    process.program = "/fake/mycc";
    process.directory = trace.tree;
    process.arguments = {"mycc", "a.c"};
    process.environment = std::make_shared<std::vector<std::string>>();
    process.wait_status = run->exit_code << 8;
    if (!run->succeeded()) return run;

    const std::string path = trace.tree + "/out";
    const WrittenFile& file =
        run->files[path] = {run->folder + "/out", DigestContent(behaviour.output)};
    EXPECT_TRUE(WriteFile(file.location, behaviour.output).ok());
    trace.files.push_back(
        {.path = path, .digest = file.digest, .writers = {{0}}, .survives = true});
    trace.latest[path] = 0;
    process.writes = {0};
    return run;
  }

  const std::function<Behaviour(const RunRequest&)> compile_;
  int count_ = 0;
};

v1::Check CheckOf(std::function<Behaviour(const RunRequest&)> compile, int runs = 4) {
  const std::string tree = testing::TempDir() + "/tree";
  EXPECT_TRUE(MakeDirectories(tree).ok());
  v1::CheckRequest request;
  // The program has to exist, although it is never started.
  request.add_command("/bin/sh");
  request.set_directory(tree);
  request.set_root(tree);
  request.set_runs(runs);
  request.set_seed(1);
  request.set_now(1'700'000'000);
  FakeRunner runner(std::move(compile));
  ProgressSink sink;
  const std::atomic<bool> never = false;
  return CheckOnce(request, sink, never, {.substitutes = {.runner = &runner}});
}

void ExpectGolden(const std::string& name, v1::Check check) {
  for (const char* field : {"directory", "root", "request", "started_at", "started_micros",
                            "seconds", "host", "toolchain", "varied"})
    check.GetReflection()->ClearField(&check, check.GetDescriptor()->FindFieldByName(field));
  for (auto* runs : {check.mutable_runs(), check.mutable_experiments()}) {
    for (v1::Run& run : *runs) {
      run.clear_conditions();
      run.clear_seconds();
    }
  }
  std::string text;
  ASSERT_TRUE(google::protobuf::TextFormat::PrintToString(check, &text));
  // Set by `bazel run` and not by `bazel test`.
  const char* checkout = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  const std::string golden =
      absl::StrCat(checkout != nullptr ? checkout : ".", "/compiler_core/workflows/check/testdata/",
                   name, ".golden");
  if (checkout != nullptr) {
    ASSERT_TRUE(WriteFile(golden, text).ok());
  }
  EXPECT_EQ(text, ReadFile(golden).value_or(""))
      << "If the change is wanted: ./dev bazel run //compiler_core/workflows/check:golden_test";
}

// Each test also asserts its verdict, so that rewriting the golden files cannot accept a wrong one.

TEST(WholeCheck, EqualOutputsPass) {
  const v1::Check check = CheckOf([](const RunRequest&) { return Behaviour{"code\n"}; });
  EXPECT_EQ(check.verdict(), v1::Check::DETERMINISTIC);
  ExpectGolden("pass", check);
}

TEST(WholeCheck, ATimeInTheOutputGetsItsCauseAndAVerifiedRemedy) {
  uint64_t system_clock = 1'700'000'000;
  const v1::Check check = CheckOf([&](const RunRequest& request) {
    if (request.change.variables.contains("SOURCE_DATE_EPOCH")) return Behaviour{"code\n"};
    const uint64_t time = request.conditions[Dimension::kTime];
    return Behaviour{
        absl::StrCat("code\nbuilt at ", time != kSystemValue ? time : ++system_clock, "\n")};
  });
  EXPECT_EQ(check.verdict(), v1::Check::NONDETERMINISTIC);
  ASSERT_EQ(check.findings_size(), 1);
  EXPECT_EQ(check.findings(0).cause(), v1::Finding::TIME);
  EXPECT_NE(check.findings(0).remedy_runs(), 0U);
  ExpectGolden("difference", check);
}

TEST(WholeCheck, EqualOutputsWithAGapDoNotPass) {
  const v1::Check check = CheckOf(
      [](const RunRequest&) { return Behaviour{.output = "code\n", .left_running = {"linker"}}; });
  EXPECT_EQ(check.verdict(), v1::Check::INCOMPLETE);
  ExpectGolden("gap", check);
}

TEST(WholeCheck, AFailureInEveryRunHasTheCompilersMessage) {
  const v1::Check check =
      CheckOf([](const RunRequest&) { return Behaviour{.error = "a.c:1: error: no such type\n"}; });
  EXPECT_EQ(check.verdict(), v1::Check::COMPILE_FAILED);
  ExpectGolden("failure", check);
}

TEST(WholeCheck, AQuickCheckLooksForASeededWitness) {
  const auto compile = [runs = 0](const RunRequest& request) mutable {
    const bool is_rare = ++runs == 7 || request.conditions[Dimension::kHeap] == kSystemValue;
    return Behaviour{.output = is_rare ? "rare" : "usual"};
  };
  const v1::Check check = CheckOf(compile, /*runs=*/0);
  EXPECT_EQ(check.verdict(), v1::Check::NONDETERMINISTIC);
  ASSERT_EQ(check.runs_size(), 8);
  EXPECT_EQ(check.runs(6).outputs(0).digest(), check.runs(3).outputs(0).digest());
}

}  // namespace
}  // namespace lockstep::engine
