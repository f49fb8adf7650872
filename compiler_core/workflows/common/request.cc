#include "compiler_core/workflows/common/request.h"

#include <fnmatch.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "catalog/catalog.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/trace/wire.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

constexpr uint32_t kMostRuns = 1000;
constexpr uint32_t kMostJobs = 4096;

using Strings = std::vector<std::string>;

template <typename Repeated>
Strings ToStrings(const Repeated& field) {
  return {field.begin(), field.end()};
}

absl::StatusOr<std::string> RealFolder(const std::string& path, std::string_view role) {
  std::error_code error;
  std::string real = std::filesystem::canonical(path, error);
  if (!path.starts_with('/') || error || !std::filesystem::is_directory(real, error)) {
    return absl::InvalidArgumentError(absl::StrCat("the ", role, " ", path, " is not a folder"));
  }
  return real;
}

absl::StatusOr<std::string> FindTree(const std::string& root, const std::string& directory) {
  std::string tree = CheckoutAround(directory);
  if (!root.empty()) {
    ASSIGN_OR_RETURN(tree, RealFolder(root, "root"));
  }
  if (tree != "/") return tree;
  return absl::InvalidArgumentError(
      "the tree cannot be the whole file system: run in a folder, or give --root");
}

absl::Status CheckProgram(const Job& job, const Variables& variables) {
  if (job.command.empty() || job.command[0].empty())
    return absl::InvalidArgumentError("there is no command to check");
  if (std::ranges::any_of(job.command,
                          [](const std::string& word) { return absl::StrContains(word, '\0'); })) {
    return absl::InvalidArgumentError("an argument of the command holds a NUL byte");
  }
  for (const std::string& word : job.command) {
    static const LazyRE2 kDescriptor = {R"(/(?:dev|proc/self)/fd/(?:[3-9]|\d\d+))"};
    if (RE2::FullMatch(word, *kDescriptor)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the runs cannot share ", word, ": put its content in a file, or the <(...) in bash -c"));
    }
  }
  const std::string& program = job.command[0];
  const Variables& source = job.set.contains("PATH") ? job.set : variables;
  const auto path = source.find("PATH");
  if (!FindProgram(program, path != source.end() ? path->second : "/bin:/usr/bin", job.directory)
           .empty()) {
    return absl::OkStatus();
  }
  if (!absl::StrContains(program, '/'))
    return absl::NotFoundError(absl::StrCat("program not found on PATH: ", program));
  const bool exists = access(AbsolutePath(program, job.directory).c_str(), F_OK) == 0;
  return absl::NotFoundError(
      absl::StrCat(exists ? "not an executable file: " : "program not found: ", program));
}

absl::StatusOr<Conditions> ConditionsOf(const v1::Run& run) {
  Conditions conditions;
  // This is what a run that does not state it had.
  conditions[Dimension::kElapsedTime] = kCallersValue;
  for (const Dimension dimension : AllDimensions()) {
    if (const auto value = run.conditions().find(NameOf(dimension));
        value != run.conditions().end())
      conditions[dimension] = value->second;
  }
  constexpr uint64_t kLatest = uint64_t{1} << 33;
  if (conditions[Dimension::kProcessId] > 30'000 || conditions[Dimension::kHashSeed] > UINT32_MAX ||
      conditions[Dimension::kTime] > kLatest || conditions[Dimension::kFileTime] > kLatest)
    return absl::InvalidArgumentError("a run to repeat has conditions that no check gives");
  return conditions;
}

absl::StatusOr<ConditionSource> ReadConditions(const v1::CheckRequest& request,
                                               std::string_view target) {
  // A fresh seed has only 32 bits, so that it is short enough to type.
  ConditionSource source{.seed = request.has_seed() ? request.seed() : std::random_device()(),
                         .now = request.now() != 0 ? request.now() : time(nullptr)};
  ASSIGN_OR_RETURN(const Dimensions usual, ParseDimensions("run", {}));
  ASSIGN_OR_RETURN(source.varied, ParseDimensions(request.vary(), usual));
  ASSIGN_OR_RETURN(source.left, ParseDimensions(request.leave(), {}));
  for (const Dimension dimension : source.left) source.varied.erase(dimension);
  if (std::cmp_greater(request.repeats_size(), kMostRuns))
    return absl::InvalidArgumentError(absl::StrCat("at most ", kMostRuns, " runs can be repeated"));
  for (const v1::Run& run : request.repeats()) {
    if (run.target() != target) continue;
    ASSIGN_OR_RETURN(source.repeats.emplace_back(), ConditionsOf(run));
  }
  return source;
}

// A user who sets PYTHONHASHSEED or SOURCE_DATE_EPOCH has chosen that remedy, so runs keep the
// value.
void KeepUsersChoices(Setup& setup) {
  const auto is_set = [&](std::string_view name) {
    const Variables& source =
        setup.job->set.contains(name) ? setup.job->set : setup.runner.variables;
    const auto found = source.find(name);
    return found != source.end() && !found->second.empty() && found->second != "random";
  };
  if (is_set("PYTHONHASHSEED")) {
    if (setup.source.varied.erase(Dimension::kHashSeed) != 0) {
      setup.notes.emplace_back("PYTHONHASHSEED is set, so hash-seed was not varied");
    }
    setup.source.inherits_hash_seed = true;
  }
  if (is_set("SOURCE_DATE_EPOCH") && setup.source.varied.contains(Dimension::kTime)) {
    setup.notes.emplace_back("SOURCE_DATE_EPOCH is set and was not varied; the clock was");
  }
}

// Free jobs get their process ids and random numbers in no fixed order, so those cannot be held. A
// run that is repeated keeps the freedom that it had.
JobOrder FirstJobOrder(const v1::CheckRequest& request, const ConditionSource& source) {
  const auto is_held = [&](Dimension dimension) {
    return !source.varied.contains(dimension) && !source.left.contains(dimension);
  };
  const bool is_free = source.varied.contains(Dimension::kThreads) &&
                       !is_held(Dimension::kProcessId) && !is_held(Dimension::kRandom) &&
                       std::ranges::all_of(request.repeats(), &v1::Run::jobs_were_free);
  return {.freedom = is_free ? JobOrder::Freedom::kAllRunners : JobOrder::Freedom::kNone,
          .stays_free = !request.repeats().empty()};
}

// Loads the check's probes, and gives the runs what those need.
void AddProbes(const std::string& target, Setup& setup) {
  RunnerSettings& runner = setup.runner;
  for (const Variables* variables : {&std::as_const(runner.variables), &setup.job->set}) {
    const auto path = variables->find(kProbePathVariable);
    for (const std::string& problem :
         LoadProbes(path != variables->end() ? path->second : "", setup.job->directory)) {
      setup.gaps.push_back(HidingGap(Gap::PROBE_FAILED, problem,
                                     absl::StrCat("mend the probe, or ", kProbePathVariable)));
    }
  }
  for (const auto& [name, value] : ParseVariables(Collect(&Manifest::variables)))
    runner.variables[name] = value;
  for (const auto& [name, pattern] : ParseVariables(Collect(&Manifest::target_variables))) {
    if (!target.empty() && MatchesAny({&pattern, 1}, target))
      runner.variables.emplace(name, target);
  }
  if (setup.source.varied.contains(Dimension::kHeap))
    runner.variables_for_heap = ParseVariables(Collect(&Manifest::heap_variables));
}

}  // namespace

absl::StatusOr<Setup> ReadRequest(const v1::CheckRequest& request) {
  const std::string target = request.targets().empty() ? "" : request.targets(0);
  if (request.runs() == 1 || request.runs() > kMostRuns) {
    return absl::InvalidArgumentError(absl::StrCat("a check takes from 2 to ", kMostRuns, " runs"));
  }
  if (request.jobs() > kMostJobs) {
    return absl::InvalidArgumentError(absl::StrCat("at most ", kMostJobs, " runs can go at once"));
  }
  const Strings outputs = ToStrings(request.outputs());
  const Strings ignores = ToStrings(request.ignores());
  if (std::ranges::count(outputs, "") + std::ranges::count(ignores, "") != 0) {
    return absl::InvalidArgumentError("a glob for --output or --ignore is empty");
  }

  if (request.sources_only() && !outputs.empty()) {
    return absl::InvalidArgumentError("--sources-only compares no files, so it takes no --output");
  }
  if (request.shard() > request.shards() || (request.shard() == 0 && request.shards() != 0)) {
    return absl::InvalidArgumentError("shards count from 1 to their number");
  }

  auto job = std::make_shared<Job>();
  job->directives = {.target = target, .shard = request.shard(), .shards = request.shards()};
  job->command = ToStrings(request.command());
  job->set = ParseVariables(ToStrings(request.fixed_environment()));
  if (!target.empty()) job->set[wire::kTargetVariable] = target;
  ASSIGN_OR_RETURN(job->directory, RealFolder(request.directory(), "working directory"));
  ASSIGN_OR_RETURN(ConditionSource source, ReadConditions(request, target));
  Setup setup{job, OutputRules(job->directory, outputs, ignores, request.sources_only()),
              std::move(source)};

  RunnerSettings& runner = setup.runner;
  runner.variables = ParseVariables(ToStrings(request.environment()));
  RETURN_IF_ERROR(CheckProgram(*job, runner.variables));
  ASSIGN_OR_RETURN(runner.tree, FindTree(request.root(), job->directory));
  runner.folders = setup.rules.Folders();
  runner.folders.push_back(job->directory);
  const Strings attachments = ToStrings(request.attachments());
  for (const std::string& glob : attachments) {
    setup.attachments.push_back(AbsoluteGlob(glob, job->directory));
    if (glob.ends_with('/')) setup.attachments.back() += '/';
    // The command may expect the attachment's folder to exist, so each run's private view gets it.
    std::string folder = FixedFolder(setup.attachments.back());
    for (; access(folder.c_str(), F_OK) != 0; folder = std::string(DirectoryName(folder)))
      job->folders.insert(job->folders.begin(), folder);
  }
  std::ranges::copy(OutputRules(job->directory, attachments, {}).Folders(),
                    std::back_inserter(runner.folders));
  for (const char* name : {"HOME", "XDG_CACHE_HOME"}) {
    if (runner.variables.contains(name)) runner.folders.push_back(runner.variables[name]);
  }
  if (const auto asked = runner.variables.find("LOCKSTEP_ISOLATION");
      asked != runner.variables.end()) {
    ASSIGN_OR_RETURN(runner.best_isolation, ParseIsolation(asked->second));
  }
  runner.umask = request.has_umask() ? request.umask() & 0777 : 022;
  runner.seed = setup.source.seed;
  runner.jobs = JobsOf(request);
  runner.timeout = std::chrono::milliseconds(request.timeout_ms());
  runner.needs_other_locale = setup.source.varied.contains(Dimension::kLocale);

  for (const int kind : request.allow_gaps())
    setup.allowed_gaps.insert(static_cast<v1::Gap::Kind>(kind));
  for (const std::string& path : request.hidden())
    setup.hidden.insert(AbsolutePath(path, job->directory));
  runner.standard_input = request.standard_input();
  runner.standard_input_withheld =
      request.standard_input_withheld() && !setup.allowed_gaps.contains(v1::Gap::STANDARD_INPUT);
  runner.traces_standard_output = [is_named = std::ranges::count(outputs, "-") != 0,
                                   by_default = setup.rules.by_default()](const RunRecord& run) {
    return is_named || (by_default && PrintsProduct(run));
  };
  Strings named;
  for (const std::string& glob : outputs) named.push_back(AbsoluteGlob(glob, job->directory));
  runner.is_bookkeeping = [named](const RunTrace& trace, const std::string& path) {
    return IsBookkeeping(IsWithin(path, trace.tree) ? path.substr(trace.tree.size()) : path) &&
           std::ranges::none_of(named,
                                [&](const std::string& glob) { return MatchesGlob(glob, path); });
  };
  runner.job_order = FirstJobOrder(request, setup.source);

  KeepUsersChoices(setup);
  AddProbes(target, setup);
  return setup;
}

int JobsOf(const v1::CheckRequest& request) {
  if (request.jobs() != 0) return static_cast<int>(std::min(request.jobs(), kMostJobs));
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool MatchesName(const std::string& glob, std::string_view name) {
  return glob == name || fnmatch(glob.c_str(), std::string(name).c_str(), 0) == 0;
}

bool IsMeantFor(const v1::CheckRequest& request, std::string_view name, const std::string& target) {
  bool ruled = false;
  for (const std::string& rule : request.only_for()) {
    const size_t equals = rule.rfind('=');
    const std::string names = rule.substr(0, equals);
    if (!MatchesName(names, name) && !MatchesName(names, BaseName(name))) continue;
    if (MatchesName(rule.substr(equals + 1), target)) return true;
    ruled = true;
  }
  return !ruled;
}

}  // namespace lockstep::engine
