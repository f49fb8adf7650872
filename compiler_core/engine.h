#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/check.pb.h"
#include "proto/compile.pb.h"

namespace lockstep::engine {

// Where a running check sends what it learns. Calls may come from several threads at once.
class CheckSink {
 public:
  virtual ~CheckSink() = default;

  virtual void Report(const v1::Progress& progress) = 0;

  // Stores content and returns the blob id that names it.
  virtual absl::StatusOr<std::string> Keep(std::string_view content) = 0;

  // The verdict is known, and explaining it may take long. The check is whole as it stands.
  virtual absl::Status Decided(const v1::Check& check) = 0;
};

// For runs that are not stored. It passes on progress, and keeps no content.
class ProgressSink : public CheckSink {
 public:
  explicit ProgressSink(std::function<void(const v1::Progress&)> on_progress = nullptr)
      : on_progress_(std::move(on_progress)) {}

  void Report(const v1::Progress& progress) override {
    if (on_progress_) on_progress_(progress);
  }
  absl::StatusOr<std::string> Keep(std::string_view /*content*/) override { return ""; }
  absl::Status Decided(const v1::Check& /*check*/) override { return absl::OkStatus(); }

 private:
  const std::function<void(const v1::Progress&)> on_progress_;
};

// ---- Checking ----

// Refuses a request that cannot start, such as one with an unknown dimension or a missing program.
absl::Status ValidateRequest(const v1::CheckRequest& request);

// Runs a check to its verdict, and fills in every field but `id`. Whatever goes wrong is the
// verdict ERROR. Setting `cancelled` ends every process and removes every scratch file.
v1::Check RunCheck(const v1::CheckRequest& request, CheckSink& sink,
                   const std::atomic<bool>& cancelled);

// Makes the experiments for the pending findings of a check, and returns it with their results.
// `request` is the check's own, with an environment. Whatever goes wrong is the verdict ERROR.
v1::Check ExplainCheck(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled);

// The words that `--vary` and `--leave` take.
std::vector<std::string_view> VaryWords();

// ---- Compiling for the launcher ----

struct Compiled {
  // All that the compile depends on is in `assumed`.
  v1::CompileResult result;
  // None if the compiler failed.
  std::optional<v1::Check> check;
};

// Compile, with the secrets masked in the check and in all content that goes to `sink`.
//
// The user has to get the compiler's real files and messages. So if one of those holds a secret,
// the result says that it cannot be replayed or cached, and the client runs the compiler itself.
// A client that has no compiler cannot do that, and for it no content is masked.
absl::StatusOr<Compiled> CompileWithoutSecrets(const v1::CompileRequest& request, CheckSink& sink,
                                               const std::atomic<bool>& cancelled);

// ---- Comparing what is stored ----

using BlobReader = absl::FunctionRef<absl::StatusOr<std::string>(const std::string& id)>;

// Compares two stored checks of the same work. Arrays may be `ulp` apart.
absl::StatusOr<v1::Comparison> CompareChecks(const v1::Check& first, const v1::Check& second,
                                             uint64_t ulp, BlobReader blobs);

// Compares two files, or the files in two folders, down to the parts of packages and binaries.
// `search_path` is a PATH with disassemblers. Arrays may be `ulp` apart.
absl::StatusOr<v1::Comparison> ComparePaths(const std::string& first, const std::string& second,
                                            uint64_t ulp, const std::string& search_path);

// A unified diff of two files' contents, or of listings of their parts if they are binaries.
std::string UnifiedDiff(std::string_view first, std::string_view second,
                        const std::string& first_label, const std::string& second_label);

// The digest that a check records for an output with this content.
std::string OutputDigest(std::string_view content);

// ---- Spreading a check over workers ----

// The request itself, if it asks for no parts. It must have a seed.
absl::StatusOr<std::vector<v1::CheckRequest>> SplitIntoParts(const v1::CheckRequest& request);

// `parts` are in the order of their requests, and each names its worker.
absl::StatusOr<v1::Check> MergeParts(const v1::CheckRequest& request,
                                     std::span<const v1::Check> parts, BlobReader blobs,
                                     CheckSink& sink);

// ---- Repeating the runs of a stored check ----

// The check's own request, for a tree that now lies at `root`, and with no environment.
v1::CheckRequest RequestAgain(const v1::Check& check, const std::string& root);

// The indexes of a finding's witnesses, or with null of the first two runs. Where the system chose
// for one, a run that was under control and gave the same stands in.
std::vector<int> WitnessesOf(const v1::Check& check, const v1::Finding* finding);

// Makes the request's first runs those, and leaves it only their targets.
void RepeatOnly(const v1::Check& check, const std::vector<int>& runs, v1::CheckRequest& request);

// The same before fresh runs of all targets, for a tree that has been edited since.
void RepeatFirst(const v1::Check& check, const std::vector<int>& runs, v1::CheckRequest& request);

struct Replayed {
  bool is_same = true;
  // A sentence for each run.
  std::vector<std::string> runs;
  // What is no longer as it was, and what Lockstep did not choose.
  std::vector<std::string> changes;
};

// `again` is the result of RepeatOnly. With `is_here`, its tree is on this machine.
Replayed JudgeReplay(const v1::Check& check, const std::vector<int>& runs, const v1::Check& again,
                     bool is_here);

// Starts the first of the request's `repeats` under a debugger, on this process's terminal, and
// returns the debugger's exit code. `debugger` is for a shell, such as "gdb -q" or "strace -f".
absl::StatusOr<int> DebugRun(const v1::CheckRequest& request, const std::string& debugger);

// ---- Reducing an input ----

struct ReduceRequest {
  // With the finding's witnesses as its `repeats`, and only their targets.
  v1::CheckRequest check;
  v1::Finding finding;
  // The real path of the file to shrink. Empty: only save the SDFG that went into the stage.
  std::string input;
  absl::Duration budget = absl::InfiniteDuration();
};

struct Reduction {
  // It shows the finding under the check's own command.
  std::string input;
  // That command, with only the passes that it takes. Empty if each target has its own pipeline.
  std::vector<std::string> command;
  // As a whole explanation of that input found it. None if there was no time for one.
  std::optional<v1::Finding> finding;
  // By name: what two runs gave, or an SDFG and its script.
  std::map<std::string, std::string> files;
  std::vector<std::string> notes;
  int trials = 0;
};

inline constexpr char kSavedSdfg[] = "before.sdfg";
inline constexpr char kSavedScript[] = "reproduce.py";

// Changes none of the user's files. Once `cancelled` is set, returns the smallest so far.
absl::StatusOr<Reduction> Reduce(const ReduceRequest& request, CheckSink& sink,
                                 const std::atomic<bool>& cancelled);

// ---- What this machine can do ----

// One thing that this machine can or cannot do.
struct Ability {
  // Such as "Vary".
  std::string topic;
  std::string name;
  bool present = false;
  // How, or else how to get it.
  std::string words;
};

// The name of the first ability, if no check can run.
inline constexpr char kAnyRun[] = "any run";

// Finds out by trying, as a check in `directory` would.
std::vector<Ability> SurveyMachine(const std::string& directory,
                                   std::span<const std::string> environment);

}  // namespace lockstep::engine
