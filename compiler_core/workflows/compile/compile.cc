// A compile for the launcher: one plain run makes the artifacts, and a check of the same command,
// made at the same time, says whether every run would have made them. docs/compile.md has the
// user's side.

#include "compiler_core/workflows/compile/compile.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/judge/stored_checks.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/trace/wire.h"
#include "compiler_core/workflows/check/checker.h"
#include "compiler_core/workflows/check/detection.h"
#include "compiler_core/workflows/common/masking_sink.h"
#include "compiler_core/workflows/compile/lookups.h"
#include "compiler_core/workflows/compile/plain_run.h"
#include "compiler_core/workflows/targets/requests.h"
#include "proto/sources.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

constexpr uint32_t kRunsOfACompile = 2;
constexpr uint64_t kLargestSource = 4 << 20;

// Passes on content, but no progress or early verdict: a compile may make several checks, and only
// the last is stored. The plain run and the check may call it at the same time.
class UndecidedSink : public CheckSink {
 public:
  explicit UndecidedSink(CheckSink& sink) : sink_(sink) {}

  void Report(const v1::Progress& /*progress*/) override {}
  absl::StatusOr<std::string> Keep(std::string_view content) override {
    const absl::MutexLock lock(mutex_);
    return sink_.Keep(content);
  }
  void NoteSecret(const std::string& variable) override { sink_.NoteSecret(variable); }
  absl::Status Decided(const v1::Check& /*check*/) override { return absl::OkStatus(); }

 private:
  CheckSink& sink_;
  absl::Mutex mutex_;
};

absl::StatusOr<v1::CheckRequest> CheckOf(const v1::CompileRequest& compile) {
  if (IsDatabase(compile.source()))
    return absl::InvalidArgumentError("a compile takes one source, and no list of them");
  v1::CheckRequest request;
  *request.mutable_command() = compile.command();
  *request.mutable_environment() = compile.environment();
  request.mutable_environment()->MergeFrom(compile.unkeyed_environment());
  // A compile that changes real files would change them once in each run.
  request.add_environment("LOCKSTEP_ALLOW_WRITES=");
  *request.mutable_allow_gaps() = compile.allow_gaps();
  request.set_standard_input(compile.standard_input());
  request.set_source(compile.source());
  if (!compile.target().empty()) request.add_targets(compile.target());
  request.set_directory(compile.directory());
  request.set_root(compile.directory());
  request.set_umask(compile.umask());
  request.set_runs(compile.runs() != 0 ? compile.runs() : kRunsOfACompile);
  request.set_no_explain(true);
  // Compilers write the folder's name as the shell has it, which may lead through a link.
  for (const std::string& variable : compile.environment()) {
    if (variable.starts_with("PWD=")) request.add_fixed_environment(variable);
  }
  ASSIGN_OR_RETURN(std::vector<v1::CheckRequest> parts, SplitByTarget(request));
  if (parts.size() != 1) return absl::InvalidArgumentError("a source takes one target");
  // The target becomes a plain variable, so that the stored request is an ordinary command for
  // `lockstep explain`.
  if (!compile.target().empty())
    parts[0].add_fixed_environment(absl::StrCat(wire::kTargetVariable, "=", compile.target()));
  if (compile.source().empty()) parts[0].clear_targets();
  return std::move(parts[0]);
}

// The check says something about the plain run's artifacts only if its runs gave the same ones.
void CompareWithPlainRun(const v1::Run& plain, v1::Check& check) {
  if (!RunsAgreed(check.verdict())) return;
  const std::vector<std::string> differing = DifferingPaths(plain, check.runs(0));
  if (differing.empty()) return;
  v1::Finding finding;
  finding.set_unit(differing[0]);
  finding.set_evidence("only the run with the system's own heap, clock and process ids differs");
  finding.add_witnesses(0);
  finding.add_witnesses(check.runs_size());
  *check.add_runs() = plain;
  RuleNondeterministic(std::move(finding), "a plain run gave another " + differing[0], check);
}

// What a check of one command showed.
struct Checked {
  v1::Check check;
  bool file_times_matter = true;
  // A static program that the command ran, whose clock and file times could not be varied.
  std::string unvaried;
  // The remedies that the probes know for the command's own program.
  std::vector<Remedy> remedies;
  // Temporary files that the plain run left behind under a name that the other runs did not use.
  std::set<std::string> strays;
};

// Finds Checked::strays. Their names are new in each run, so no later build step can depend on
// them.
std::set<std::string> FindStrays(const explain::Evidence& evidence, const PlainRun& plain) {
  std::set<std::string> strays;
  for (const auto& [path, output] : plain.compared) {
    std::string_view top = path;
    while (access(std::string(DirectoryName(top)).c_str(), F_OK) != 0) top = DirectoryName(top);
    if (DirectoryName(top) == plain.temporary_folder &&
        plain.temporary_folder != evidence.job->directory &&
        std::ranges::any_of(evidence.runs, [&](const Run& run) {
          return run->succeeded() && !run->files.contains(path);
        }))
      strays.insert(path);
  }
  return strays;
}

// Whether the file is a source that asks for a warning if another file is newer. The run with older
// inputs does not show that, since it ages all files alike.
bool ComparesFileTimes(const v1::File& file) {
  static constexpr LazyRE2 kPragma = {R"([Pp]ragma\W+\w+\s+dependency\b)", RE2::Latin1};
  return file.kind() == v1::File::REGULAR && file.has_content() && file.size() < kLargestSource &&
         !file.executable() && !IsWithin(file.path(), "/usr") &&
         RE2::PartialMatch(ReadFile(file.path()).value_or(""), *kPragma);
}

// The name of the first compilation, or of the first unit if no known compiler ran.
std::string CompiledFile(const RunTrace& trace, const std::string& directory) {
  int first = trace.Last(0);
  for (const auto& [root, stages] : std::views::reverse(StagesByUnit(trace))) {
    if (Unit(trace, root).IsCompilation()) first = root;
  }
  return Unit(trace, first).Name(directory);
}

class Compiler {
 public:
  Compiler(const v1::CompileRequest& compile, CheckSink& sink, const std::atomic<bool>& cancelled)
      : compile_(compile), sink_(sink), cancelled_(cancelled) {}

  absl::StatusOr<Compiled> Compile() && {
    ASSIGN_OR_RETURN(const v1::CheckRequest request, CheckOf(compile_));
    std::vector<Remedy> remedies;
    ASSIGN_OR_RETURN(Compiled compiled, CompileOnce(request, remedies));
    if (compiled.result.verdict() != v1::Check::NONDETERMINISTIC || !compile_.apply_remedies() ||
        !compile_.source().empty())
      return compiled;
    // A remedy makes another command, which is judged as any other compile is.
    for (const Remedy& remedy : remedies) {
      const v1::CompileResult applied = Applied(remedy, request.root());
      v1::CheckRequest changed = request;
      changed.mutable_command()->MergeFrom(applied.remedy_arguments());
      changed.mutable_fixed_environment()->MergeFrom(applied.remedy_environment());
      std::vector<Remedy> further;
      absl::StatusOr<Compiled> cured = CompileOnce(changed, further);
      if (!cured.ok() || cured->result.verdict() != v1::Check::DETERMINISTIC) continue;
      cured->result.MergeFrom(applied);
      cured->check->add_notes("the runs differed without this remedy: " + applied.remedy());
      return cured;
    }
    return compiled;
  }

 private:
  using Pending = std::shared_future<absl::StatusOr<PlainRun>>;

  // Makes the plain run, with its check beside it. Sets `remedies` to those that the probes know
  // for the command.
  absl::StatusOr<Compiled> CompileOnce(const v1::CheckRequest& request,
                                       std::vector<Remedy>& remedies) {
    const Pending pending = std::async(
        std::launch::async, [&] { return RunPlainly(compile_, request, sink_, cancelled_); });
    Checked checked = Check(request, pending, {});
    ASSIGN_OR_RETURN(PlainRun plain, pending.get());
    v1::CompileResult& result = plain.result;
    if (!result.unrepeatable().empty()) return Compiled{std::move(result)};
    if (!NeedsCheck(plain)) {
      result.set_verdict(VerdictOfCompile(result.exit_code(), nullptr));
      return Compiled{std::move(result)};
    }
    if (!checked.strays.empty() && checked.strays.size() < plain.compared.size()) {
      for (const std::string& path : checked.strays) plain.compared.erase(path);
      result.set_not_replayable("it leaves a temporary file under a new name each time");
      checked = Check(request, pending, checked.strays);
    }
    remedies = std::move(checked.remedies);
    return Conclude(std::move(plain), std::move(checked));
  }

  static bool NeedsCheck(const PlainRun& plain) {
    return plain.result.unrepeatable().empty() && plain.result.exit_code() == 0 &&
           !plain.compared.empty();
  }

  // Compares what the plain run wrote, except for `strays`.
  Checked Check(v1::CheckRequest request, const Pending& plain,
                const std::set<std::string>& strays) {
    // Until the plain run says what to compare, the files that are likeliest are kept.
    request.add_outputs("-");
    AddNamedOutputs(compile_, request);
    std::vector<std::string> outputs;
    const auto await_outputs = [&]() -> absl::StatusOr<std::vector<std::string>> {
      if (!plain.get().ok() || !NeedsCheck(*plain.get()))
        return absl::CancelledError("the compile needs no check");
      for (const auto& [path, output] : plain.get()->compared) {
        if (!strays.contains(path)) outputs.push_back(LiteralGlob(path));
      }
      return outputs;
    };
    Checked checked;
    std::string compiled(BaseName(request.command(0)));
    const auto observe = [&](const explain::Evidence& evidence, Session& /*session*/) {
      const RunTrace& trace = evidence.runs[0]->trace;
      checked.remedies = RemediesFor(trace);
      compiled = CompiledFile(trace, evidence.job->directory);
      checked.strays = FindStrays(evidence, *plain.get());
      // The run with older inputs is kept only if it agreed with the first.
      checked.file_times_matter =
          evidence.runs[1]->conditions[Dimension::kFileTime] == kCallersValue;
      if (!trace.unseen_programs.empty()) checked.unvaried = *trace.unseen_programs.begin();
      return absl::OkStatus();
    };
    MaskingSink masking(request, sink_);
    checked.check = CheckOnce(request, masking, cancelled_,
                              {.observe = observe, .await_outputs = await_outputs});
    checked.check.set_compiled(ValidUtf8(compiled));
    checked.check.mutable_request()->mutable_outputs()->Assign(outputs.begin(), outputs.end());
    return checked;
  }

  // Finding the cause first would take some 20 runs for each file. Trying each remedy takes three.
  static std::vector<Remedy> RemediesFor(const RunTrace& trace) {
    std::vector<Remedy> remedies;
    const Step step = StepOf(trace, trace.Last(0));
    for (const Dimension cause : {Dimension::kProcessId, Dimension::kRandom, Dimension::kTime}) {
      for (Remedy& remedy : RemediesOf(step, cause)) {
        if (std::ranges::count(remedies, remedy.text, &Remedy::text) == 0)
          remedies.push_back(std::move(remedy));
      }
    }
    // Remedies with more flags come first: most files need them all, and they do no harm to the
    // rest.
    std::ranges::stable_sort(remedies, std::greater(),
                             [](const Remedy& each) { return each.change.arguments.size(); });
    return remedies;
  }

  // The fields of a result that say how the remedy changes the command.
  static v1::CompileResult Applied(const Remedy& remedy, const std::string& tree) {
    v1::CompileResult applied;
    applied.set_remedy(ValidUtf8(remedy.text));
    for (const std::string& argument : remedy.change.arguments)
      applied.add_remedy_arguments(absl::StrReplaceAll(argument, {{"{tree}", tree}}));
    for (const std::string& variable : ListVariables(remedy.change.variables))
      applied.add_remedy_environment(variable);
    return applied;
  }

  Compiled Conclude(PlainRun plain, Checked checked) const {
    v1::CompileResult& result = plain.result;
    v1::Check& check = checked.check;
    CompareWithPlainRun(plain.Listed(), check);
    const bool passed = check.verdict() == v1::Check::DETERMINISTIC;
    // If another process changed an input during the compile, that alone may have made the runs
    // differ.
    if (const std::string path = ChangedInput(result, plain.start); !path.empty()) {
      result.set_uncacheable(ValidUtf8(absl::StrCat(path, " changed during the compile")));
      result.set_not_replayable(result.uncacheable());
      if (!passed) {
        result.set_unrepeatable(result.uncacheable());
        return {std::move(result)};
      }
    }
    result.set_verdict(VerdictOfCompile(result.exit_code(), &check));
    result.set_summary(check.summary());
    if (check.verdict() == v1::Check::INCOMPLETE)
      std::ranges::copy_if(check.gaps(), RepeatedFieldBackInserter(result.mutable_gaps()),
                           BlocksPass);
    if (!checked.unvaried.empty() && passed && result.uncacheable().empty() &&
        std::ranges::count(compile_.allow_gaps(), v1::Gap::UNCONTROLLED_PROGRAM) == 0) {
      result.set_uncacheable(
          ValidUtf8(absl::StrCat("its clock and file times cannot be varied, as ", checked.unvaried,
                                 " is a static program")));
    }
    // The time of a file that was examined stays in the key, whatever the experiment showed.
    const bool times_matter = checked.file_times_matter || !checked.unvaried.empty() ||
                              std::ranges::any_of(result.assumed(), ComparesFileTimes);
    // So does that of files with equal content, which `#pragma once` tells apart by their times.
    std::map<std::string, int> copies;
    const auto content_of = [](const v1::File& file) { return absl::StrJoin(file.chunks(), ""); };
    for (const v1::File& file : result.assumed()) {
      if (!file.chunks().empty() && !IsWithin(file.path(), "/usr")) ++copies[content_of(file)];
    }
    for (v1::File& file : *result.mutable_assumed()) {
      const bool has_twin = !IsWithin(file.path(), "/usr") && copies[content_of(file)] > 1;
      if (!file.size_matters() && !(passed && (times_matter || has_twin))) file.clear_modified();
    }
    return {std::move(result), std::move(check)};
  }

  const v1::CompileRequest& compile_;
  UndecidedSink sink_;
  const std::atomic<bool>& cancelled_;
};

}  // namespace

absl::StatusOr<Compiled> Compile(const v1::CompileRequest& request, CheckSink& sink,
                                 const std::atomic<bool>& cancelled) {
  return Compiler(request, sink, cancelled).Compile();
}

}  // namespace lockstep::engine
