#include "compiler_core/run/programs.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine {
namespace {

// `repeats` counts the outputs that have had each name.
absl::Status AddProgram(int host, const std::string& stage_file, const PassTrace& passes,
                        std::map<std::string, size_t>& repeats, RunRecord& record) {
  RunTrace& trace = record.trace;
  const CompiledProgram& compiled = *passes.program;
  const int index = static_cast<int>(trace.processes.size());
  const Process& parent = trace.processes[host];
  Process process{
      .parent = host,
      .program = parent.program,
      .directory = parent.directory,
      .arguments = {compiled.tool.empty() ? std::string(parent.called()) : compiled.tool,
                    compiled.Identity(), compiled.test},
      .environment = parent.environment,
      .stage_files = {stage_file},
      .compiled = compiled,
      .died_in = passes.running};
  std::vector<FileVersion> outputs;
  outputs.reserve(passes.outputs.size());
  for (const auto& [label, content] : passes.outputs) {
    outputs.push_back(
        {.digest = DigestContent(content), .writers = {{index}}, .survives = true, .label = label});
  }
  // The earliest file that differs is the one shown, and code says more than a key.
  std::ranges::stable_partition(outputs, std::not_fn(&FileVersion::is_key));
  // A key is no result of a compile that died.
  if (!passes.running.empty() && !outputs.empty() && outputs[0].is_key()) outputs.clear();
  for (FileVersion& output : outputs) {
    output.path = absl::StrCat(output.label, " of ", compiled.Identity(), " in ", compiled.test);
    const size_t earlier = repeats[output.path]++;
    output.path.append(earlier, '\'');
    while (trace.latest.contains(output.path)) output.path += "'";
    const int file = trace.latest[output.path] = static_cast<int>(trace.files.size());
    const WrittenFile& kept =
        record.files[output.path] = {absl::StrCat(record.folder, "/program", file), *output.digest};
    RETURN_IF_ERROR(WriteFile(kept.location, passes.outputs.at(output.label)));
    process.writes.push_back(file);
    // Whatever the host writes may be made of that code.
    if (!output.is_key()) trace.processes[host].reads.push_back(file);
    trace.files.push_back(std::move(output));
  }
  trace.processes.push_back(std::move(process));
  return absl::OkStatus();
}

}  // namespace

absl::Status AddPrograms(RunRecord& record) {
  std::map<std::string, size_t> repeats;
  const int hosts = static_cast<int>(record.trace.processes.size());
  for (int host = 0; host < hosts; ++host) {
    std::vector<std::string> paths = std::exchange(record.trace.processes[host].stage_files, {});
    // They are numbered in the order of their making.
    std::ranges::stable_sort(paths, {}, &std::string::size);
    for (const std::string& path : paths) {
      ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
      ASSIGN_OR_RETURN(const PassTrace passes, ParsePassTrace(bytes));
      if (passes.program) {
        RETURN_IF_ERROR(AddProgram(host, path, passes, repeats, record));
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
  for (const Process& process : record.trace.processes) {
    compiled = compiled || (process.compiled && !process.writes.empty());
    compile_failed = compile_failed || !process.died_in.empty() ||
                     (process.failed() && !process.reads.empty() && process.children.empty() &&
                      process.parent != kNoIndex && !process.name().starts_with("python"));
  }
  // Where no test passed, a compile that failed is the news. An experiment wants what there is.
  const bool has_results = !job.directives.only_tests.empty() ||
                           (compiled && (seen.contains(TestOutcome::kPassed) || !compile_failed));
  record.suite_did_its_job = record.exit_code == reports.suite->empty_status
                                 ? reports.tests.empty()
                                 : record.exit_code == reports.suite->failed_status &&
                                       seen.contains(TestOutcome::kFailed) && has_results;
}

}  // namespace lockstep::engine
