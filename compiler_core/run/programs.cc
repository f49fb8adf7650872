#include "compiler_core/run/programs.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine {
namespace {

// Those of torchrun and its kin, Open MPI, MPICH, other MPI launchers, and Slurm.
constexpr std::string_view kRankVariables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                               "PMIX_RANK", "SLURM_PROCID"};

// A stage file tells the kinds of result apart by these labels. Nothing else reads a label.
FileVersion::Kind KindOf(std::string_view label) {
  if (label.ends_with("cache key")) return FileVersion::Kind::kCacheKey;
  return label == "autotune winner" ? FileVersion::Kind::kAutotunerChoice
                                    : FileVersion::Kind::kCode;
}

// `repeats` counts the results that have had each name. Each repeat gets one more ' after its name.
absl::Status AddCompile(int host, const std::string& stage_file, const PassTrace& passes,
                        std::map<std::string, size_t>& repeats, RunRecord& record) {
  RunTrace& trace = record.trace;
  const CompiledProgram& program = *passes.program;
  InProcessCompile compile{{.parent = host, .stage_files = {stage_file}}, program, passes.running};
  std::vector<FileVersion> results;
  results.reserve(passes.outputs.size());
  for (const PassTrace::Result& result : passes.results) {
    results.push_back({.digest = DigestContent(passes.outputs.at(result.label)),
                       .writers = {{trace.node_count()}},
                       .survives = true,
                       .kind = KindOf(result.label),
                       .label = result.label,
                       .stage = passes.StageOf(result),
                       .stripped = result.stripped,
                       .instructions = result.instructions});
  }
  // A report shows the earliest artifact that differs, and code says more than a key.
  std::ranges::stable_partition(results, std::not_fn(&FileVersion::is_key));
  // A compile that failed before it had any code has no result, even if it computed a key.
  if (!compile.died_in.empty() && !results.empty() && results[0].is_key()) results.clear();
  for (FileVersion& result : results) {
    result.path = absl::StrCat(result.label, " of ", program.Identity(), " in ", program.test);
    const size_t earlier = repeats[result.path]++;
    result.path.append(earlier, '\'');
    while (trace.latest.contains(result.path)) result.path += "'";
    const int file = trace.latest[result.path] = static_cast<int>(trace.files.size());
    const WrittenFile& kept =
        record.files[result.path] = {absl::StrCat(record.folder, "/program", file), *result.digest};
    RETURN_IF_ERROR(WriteFile(kept.location, passes.outputs.at(result.label)));
    compile.writes.push_back(file);
    // Any file that the host writes may be made from this code, so the code counts as its input.
    if (!result.is_key()) trace.processes[host].reads.push_back(file);
    trace.files.push_back(std::move(result));
  }
  trace.compiles.push_back(std::move(compile));
  return absl::OkStatus();
}

// The number in a variable of the process. A fork has the variables of its parent.
std::optional<int> NumberIn(const RunTrace& trace, int process, std::string_view variable) {
  while (process != 0 && trace.processes[process].forked) process = trace.processes[process].parent;
  if (const auto& environment = trace.processes[process].environment) {
    for (std::string_view entry : *environment) {
      int number = 0;
      if (absl::ConsumePrefix(&entry, variable) && absl::ConsumePrefix(&entry, "=") &&
          absl::SimpleAtoi(entry, &number) && number >= 0)
        return number;
    }
  }
  return std::nullopt;
}

// Sets the trace's `ranks`. Returns the processes that have stage files, by rank, so that twins
// pair up whichever rank started first. One launcher may run inside another, so the first variable
// that tells them apart is taken.
std::multimap<std::optional<int>, int> RankHosts(RunTrace& trace) {
  std::multimap<std::optional<int>, int> unranked;
  for (int host = 0; host < std::ssize(trace.processes); ++host) {
    if (!trace.processes[host].stage_files.empty()) unranked.emplace(std::nullopt, host);
  }
  for (const std::string_view variable : kRankVariables) {
    std::multimap<std::optional<int>, int> hosts;
    for (const auto& [none, host] : unranked) hosts.emplace(NumberIn(trace, host, variable), host);
    const auto lowest = hosts.upper_bound(std::nullopt);
    if (lowest == hosts.end() || lowest->first == hosts.rbegin()->first) continue;
    for (int process = 0; process < std::ssize(trace.processes); ++process) {
      if (const std::optional<int> rank = NumberIn(trace, process, variable))
        trace.ranks.insert(*rank);
    }
    return hosts;
  }
  return unranked;
}

}  // namespace

absl::Status AddPrograms(RunRecord& record) {
  std::map<std::string, size_t> repeats;
  for (const auto& [rank, host] : RankHosts(record.trace)) {
    std::vector<std::string> paths = std::exchange(record.trace.processes[host].stage_files, {});
    // The names are PID.N and already sorted as text, so this puts them in the order of N.
    std::ranges::stable_sort(paths, {}, &std::string::size);
    for (const std::string& path : paths) {
      ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
      ASSIGN_OR_RETURN(const PassTrace passes, ParsePassTrace(bytes));
      if (passes.program) {
        RETURN_IF_ERROR(AddCompile(host, path, passes, repeats, record));
        record.trace.compiles.back().rank = rank;
      } else {
        record.trace.processes[host].stage_files.push_back(path);
      }
    }
  }
  return absl::OkStatus();
}

void AddTests(const Job& job, RunRecord& record) {
  const Reports& reports = record.reports;
  if (!reports.suite) return;
  std::set<TestOutcome> seen;
  for (const auto& [test, outcome] : reports.tests) seen.insert(outcome);
  for (const std::string& path : reports.logs)
    record.logs.insert(ReplacePath(path, record.trace.shown_tree, record.trace.tree));

  bool compiled = false;
  bool compile_failed = false;
  for (const InProcessCompile& compile : record.trace.compiles) {
    compiled = compiled || !compile.writes.empty();
    compile_failed = compile_failed || !compile.died_in.empty();
  }
  // A tool that read a file of the run and then failed is taken for a compiler that refused it.
  for (const Process& process : record.trace.processes) {
    compile_failed =
        compile_failed || (process.failed() && !process.reads.empty() && process.children.empty() &&
                           process.parent != kNoIndex && !process.name().starts_with("python"));
  }
  const bool has_results = !job.directives.only_tests.empty() ||
                           (compiled && (seen.contains(TestOutcome::kPassed) || !compile_failed));
  record.suite_did_its_job = record.exit_code == reports.suite->empty_status
                                 ? reports.tests.empty()
                                 : record.exit_code == reports.suite->failed_status &&
                                       seen.contains(TestOutcome::kFailed) && has_results;
}

}  // namespace lockstep::engine
