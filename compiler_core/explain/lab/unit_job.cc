#include "compiler_core/explain/lab/unit_job.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::explain {
namespace {

std::string AsUserHasIt(const RunTrace& trace, std::string_view text) {
  return ReplacePath(text, trace.shown_tree, trace.tree);
}

// Whether the process can be started again by itself: it gets no data through its standard input,
// its standard output is no file, and no process outside it writes to its files.
bool IsSelfContained(const RunTrace& trace, int top) {
  const Process& process = trace.processes[top];
  // make gives all jobs but one a pipe that is already closed.
  const bool fed = process.input != 0 && !trace.processes[process.parent].IsBuildTool();
  if (process.forked || fed || process.output == wire::Event::kRedirected) return false;
  return std::ranges::all_of(trace.Family(top), [&](int member) {
    return std::ranges::all_of(trace.processes[member].writes, [&](int file) {
      return std::ranges::all_of(trace.files[file].writers, [&](const FileVersion::Writer& writer) {
        return trace.Descends(writer.process, top);
      });
    });
  });
}

// Empty if an input was not kept.
std::optional<Job> MakeJob(const Job& whole, const RunRecord& run, int top) {
  const RunTrace& trace = run.trace;
  const Process& process = trace.processes[top];
  Job job{.program = process.program,
          .directory = process.directory,
          .set = whole.set,
          .folders = run.folders,
          .inputs = whole.inputs};
  job.directives.target = whole.directives.target;
  job.directives.additions = whole.directives.additions;
  for (const std::string& argument : process.arguments)
    job.command.push_back(AsUserHasIt(trace, argument));

  // What differs from the run's own environment is the command's doing, and stays.
  const Variables variables = ParseVariables(*process.environment);
  for (const auto& [name, value] : variables) {
    const auto found = run.variables.find(name);
    if (name != wire::kTapVariable && (found == run.variables.end() || found->second != value)) {
      job.set[name] = AsUserHasIt(trace, value);
    }
  }
  for (const auto& [name, value] : run.variables) {
    if (variables.contains(name)) continue;
    job.unset.push_back(name);
    job.set.erase(name);
  }

  std::set<std::string> placed;
  for (const int member : trace.Family(top)) {
    std::vector<int> inputs = trace.processes[member].reads;
    for (const int file : trace.processes[member].writes)
      inputs.push_back(trace.files[file].previous);
    for (const int file : inputs) {
      if (file == kNoIndex || trace.Descends(trace.AuthorOf(file), top)) continue;
      const std::string location = run.LocationOf(trace.files[file]);
      if (access(location.c_str(), R_OK) != 0) return std::nullopt;
      if (placed.insert(trace.files[file].path).second)
        job.inputs[trace.files[file].path] = location;
    }
  }
  return job;
}

bool SameSettings(const RunTrace& trace, const Job& first, const Job& second) {
  return first.unset == second.unset &&
         std::ranges::equal(first.set, second.set, [&](const auto& a, const auto& b) {
           // These variables name make's own pipes and the shell's previous command, which do not
           // matter.
           return a.first == b.first &&
                  (a.first == "MAKEFLAGS" || a.first == "MFLAGS" || a.first == "_" ||
                   trace.Masked(a.second) == trace.Masked(b.second));
         });
}

bool DoesAllTheWork(const RunTrace& trace, int top) {
  return std::ranges::all_of(StagesByUnit(trace),
                             [&](const auto& unit) { return trace.Descends(unit.first, top); });
}

}  // namespace

WatchedJob UnitJob::AsWatchedJob(int side, const std::string& directory,
                                 std::vector<std::string> paths) const {
  return {jobs[side], [directory, paths = std::move(paths)](const RunRecord& run) {
            Outputs outputs;
            for (const std::string& path : paths) {
              if (run.files.contains(path))
                outputs[ShownPath(run.trace, path, directory)] = OutputAt(run, path);
            }
            return outputs;
          }};
}

std::shared_ptr<const Job> JobOfTests(const Job& suite, std::span<const std::string> tests) {
  auto job = std::make_shared<Job>(suite);
  job->directives.only_tests.assign(tests.begin(), tests.end());
  return job;
}

std::optional<UnitJob> IsolateUnit(const Job& whole, const std::array<Run, 2>& runs,
                                   std::array<int, 2> processes) {
  const RunTrace& trace = runs[0]->trace;
  if (trace.CompileAt(processes[0]) != nullptr) return std::nullopt;
  std::array<int, 2> tops = {Unit(trace, processes[0]).root(),
                             Unit(runs[1]->trace, processes[1]).root()};
  for (; tops[0] != 0 && tops[1] != 0;
       tops = {trace.processes[tops[0]].parent, runs[1]->trace.processes[tops[1]].parent}) {
    if (!IsSelfContained(trace, tops[0]) || !IsSelfContained(runs[1]->trace, tops[1]) ||
        SignatureOf(trace, tops[0]) != SignatureOf(runs[1]->trace, tops[1])) {
      continue;
    }
    std::optional<Job> first = MakeJob(whole, *runs[0], tops[0]);
    std::optional<Job> second = MakeJob(whole, *runs[1], tops[1]);
    if (!first || !second || !SameSettings(trace, *first, *second)) continue;
    if (DoesAllTheWork(trace, tops[0])) break;

    UnitJob unit{
        {std::make_shared<Job>(*std::move(first)), std::make_shared<Job>(*std::move(second))}};
    for (int file = 0; file < std::ssize(trace.files); ++file) {
      if (trace.files[file].survives && trace.Descends(trace.AuthorOf(file), tops[0])) {
        unit.written.push_back(trace.files[file].path);
      }
    }
    return unit;
  }
  return std::nullopt;
}

}  // namespace lockstep::engine::explain
