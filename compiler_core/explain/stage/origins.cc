#include "compiler_core/explain/stage/origins.h"

#include <algorithm>
#include <map>

#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::explain {
namespace {

using Pair = std::array<int, 2>;

// The process or its nearest ancestor that a build tool started, or else the root.
int JobOf(const RunTrace& trace, int process) {
  while (process != 0 && !trace.processes[trace.processes[process].parent].IsBuildTool()) {
    process = trace.processes[process].parent;
  }
  return process;
}

// The artifacts that `file` may have been made from. Scripts also pass data through arguments and
// captured output, which leave no trace. So with `helpers`, the result includes what was read by
// the author's ancestors within its build job, and by that job's earlier processes that wrote no
// file.
std::vector<int> InputsOf(const RunTrace& trace, int file, bool helpers) {
  const int author = trace.AuthorOf(file);
  std::set<int> readers;
  for (const int process : PipelineTo(trace, author)) readers.insert(process);
  for (const FileVersion::Writer& writer : trace.files[file].writers) {
    if (trace.Descends(writer.process, author) || !writer.inherited) readers.insert(writer.process);
  }
  if (helpers) {
    for (const int process : trace.Family(JobOf(trace, trace.HostOf(author)))) {
      const Process& helper = trace.processes[process];
      const bool in_time = process <= author || trace.Descends(process, author);
      if (in_time && !helper.IsBuildTool() &&
          (helper.writes.empty() || trace.Descends(author, process))) {
        readers.insert(process);
      }
    }
  }
  std::set<int> inputs;
  for (const int reader : readers) {
    inputs.insert(trace.node(reader).reads.begin(), trace.node(reader).reads.end());
  }
  inputs.insert(trace.files[file].previous);
  inputs.erase(kNoIndex);
  inputs.erase(file);
  // A file that equals the code of an in-process compile, byte for byte, has no other input.
  const auto is_copy = [&](int input) {
    const auto& digest = trace.files[file].digest;
    return trace.files[input].in_memory() && digest &&
           digest->SameBytes(*trace.files[input].digest);
  };
  if (std::ranges::any_of(inputs, is_copy)) std::erase_if(inputs, std::not_fn(is_copy));
  return {inputs.begin(), inputs.end()};
}

class Walker {
 public:
  Walker(const std::array<Run, 2>& runs, const InputsMatter& inputs_matter)
      : runs_(runs), inputs_matter_(inputs_matter) {}

  // The pairs of files in which the difference in `files` began.
  const std::set<Pair>& Sources(Pair files) {
    // No recursion, since a file may have thousands of versions, each made from the one before.
    std::vector<Visit> path;
    Enter(files, path);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.entered < visit.inputs.size()) {
        Enter(visit.inputs[visit.entered++], path);
        continue;
      }
      std::set<Pair> found;
      for (const Pair input : visit.inputs) {
        const std::set<Pair>& earlier = sources_.at(input);  // Still empty if this is a cycle.
        found.insert(earlier.begin(), earlier.end());
      }
      if (found.empty()) found.insert(visit.files);
      sources_.at(visit.files) = std::move(found);
      path.pop_back();
    }
    return sources_.at(files);
  }

 private:
  struct Visit {
    Pair files;
    std::vector<Pair> inputs;
    size_t entered;
  };

  void Enter(Pair files, std::vector<Visit>& path) {
    if (!sources_.try_emplace(files).second) return;
    const bool on_both_sides = files[0] != kNoIndex && files[1] != kNoIndex;
    path.push_back({files, on_both_sides ? DifferingInputs(files) : std::vector<Pair>(), 0});
  }

  const RunTrace& trace(int side) const { return runs_[side]->trace; }

  std::vector<Pair> DifferingInputs(Pair files) const {
    const Pair authors = {trace(0).AuthorOf(files[0]), trace(1).AuthorOf(files[1])};
    const Unit unit(trace(0), authors[0]);
    const bool helpers =
        !unit.IsCompilation() || SignatureOf(trace(0), unit.root()) !=
                                     SignatureOf(trace(1), Unit(trace(1), authors[1]).root());
    std::map<std::string, std::array<std::vector<int>, 2>> by_name;
    for (int side = 0; side < 2; ++side) {
      for (const int input : InputsOf(trace(side), files[side], helpers)) {
        // An autotuner is blamed without any experiment, so it must not be blamed for a compiler's
        // output merely because it ran in the same process.
        if (unit.IsCompilation() &&
            trace(side).files[input].kind == FileVersion::Kind::kAutotunerChoice)
          continue;
        by_name[trace(side).Masked(trace(side).files[input].path)][side].push_back(input);
      }
    }

    std::vector<Pair> inside;
    std::vector<Pair> outside;
    for (const auto& [name, versions] : by_name) {
      for (size_t i = 0; i < std::min(versions[0].size(), versions[1].size()); ++i) {
        const auto& first = trace(0).files[versions[0][i]].digest;
        const auto& second = trace(1).files[versions[1][i]].digest;
        if (!first || !second || first->SameBytes(*second)) continue;
        // Debug information changes no result of the code, so it reaches only a copy of the binary.
        if (const auto& own = trace(0).files[files[0]].digest;
            trace(0).files[versions[0][i]].IsSameWhenStripped(trace(1).files[versions[1][i]]) &&
            !(own && own->SameBytes(*first)))
          continue;
        // Temporary names are harmless until they leave the unit that chose them.
        if (Unit(trace(0), trace(0).AuthorOf(versions[0][i])).root() != unit.root()) {
          outside.push_back({versions[0][i], versions[1][i]});
        } else if (first->masked != second->masked) {
          inside.push_back({versions[0][i], versions[1][i]});
        }
      }
    }
    if (!outside.empty() && (!inputs_matter_ || inputs_matter_(runs_, authors))) {
      inside.insert(inside.end(), outside.begin(), outside.end());
    }
    return inside;
  }

  const std::array<Run, 2>& runs_;
  const InputsMatter& inputs_matter_;
  std::map<Pair, std::set<Pair>> sources_;
};

// The output that was written soonest lies nearest to the origin.
void ChooseShownOutput(const std::array<Outputs, 2>& outputs, Origin& origin) {
  const Outputs& own = outputs[origin.side()];
  const auto age = [&](const std::string& name) {
    const auto found = own.find(name);
    if (found == own.end() || found->second.version == kNoIndex) return ~0U;
    const int version = found->second.version;
    // An earlier binary of the same compile differs only in its debug information.
    const int first = origin.files[origin.side()];
    return version < first && origin.runs[origin.side()]->trace.files[version].stripped != 0
               ? ~0U
               : static_cast<unsigned>(version);
  };
  origin.shown_output = *std::ranges::min_element(origin.outputs, {}, age);
  for (int side = 0; side < 2; ++side) {
    if (outputs[side].contains(origin.shown_output))
      origin.shown_files[side] = outputs[side].at(origin.shown_output).file;
  }
}

}  // namespace

std::vector<int> PipelineTo(const RunTrace& trace, int node) {
  std::vector<int> pipeline = {node};
  if (trace.CompileAt(node) != nullptr) return pipeline;
  for (size_t i = 0; i < pipeline.size(); ++i) {
    const uint64_t pipe = trace.processes[pipeline[i]].input;
    for (int other = 0; pipe > wire::Event::kRedirected && other < std::ssize(trace.processes);
         ++other) {
      if (trace.processes[other].output == pipe &&
          std::ranges::find(pipeline, other) == pipeline.end()) {
        pipeline.push_back(other);
      }
    }
  }
  std::ranges::reverse(pipeline);
  return pipeline;
}

std::vector<Origin> FindOrigins(const std::array<Run, 2>& runs,
                                const std::array<Outputs, 2>& outputs,
                                const InputsMatter& inputs_matter) {
  Walker walker(runs, inputs_matter);
  // Keyed by side and unit, and for a process that is no compiler also by file. All untraced files
  // share one origin.
  std::map<std::tuple<int, int, int>, Origin> origins;
  for (const std::string& name : DifferingOutputs(outputs[0], outputs[1])) {
    Pair versions = {kNoIndex, kNoIndex};
    for (int side = 0; side < 2; ++side) {
      if (outputs[side].contains(name)) versions[side] = outputs[side].at(name).version;
    }
    const int side = outputs[0].contains(name) ? 0 : 1;
    const Importance importance = ImportanceOf(name, outputs[side].at(name), runs[side]->trace);
    for (const Pair files : walker.Sources(versions)) {
      const Origin found{runs, files};
      std::tuple key(2, 0, 0);
      if (found.traced()) {
        const Unit unit(runs[found.side()]->trace, found.author(found.side()));
        key = {found.side(), unit.root(), unit.IsCompilation() ? 0 : files[found.side()]};
      }
      Origin& origin = origins.try_emplace(key, found).first->second;
      const bool is_minor = found.only_in_debug_info();
      if (std::pair(is_minor, files) < std::pair(origin.only_in_debug_info(), origin.files))
        origin.files = files;
      origin.outputs.insert(name);
      origin.importance =
          std::min(origin.importance, is_minor ? Importance::kDebugInfo : importance);
    }
  }
  std::vector<Origin> result;
  result.reserve(origins.size());
  for (auto& [key, origin] : origins) {
    ChooseShownOutput(outputs, origin);
    result.push_back(std::move(origin));
  }
  return result;
}

}  // namespace lockstep::engine::explain
