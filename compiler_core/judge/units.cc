#include "compiler_core/judge/units.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "catalog/catalog.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/probes/tap/piped_result.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

struct Interpreter {
  std::string_view name;
  // The letters of its options that take the program's text, and of those that take another value.
  std::string_view takes_program;
  std::string_view takes_value;
};

constexpr auto kInterpreters = std::to_array<Interpreter>({
    {"python", "c", "WX"},
    {"perl", "eE", "IMm"},
    {"ruby", "e", "CEIr"},
    {"node", "ep", "Cr"},
    {"sh", "c", "o"},
    {"dash", "c", "o"},
    {"bash", "c", "oO"},
    {"zsh", "c", "o"},
});

// The script or module that an interpreter was given, if any.
std::string_view ScriptOf(const Process& process) {
  const auto* interpreter = std::ranges::find_if(
      kInterpreters, [&](const Interpreter& known) { return IsTool(process.name(), known.name); });
  if (interpreter == kInterpreters.end()) return {};
  for (size_t i = 1; i < process.arguments.size(); ++i) {
    const std::string_view argument = process.arguments[i];
    if (!argument.starts_with('-')) return argument;
    if (argument.starts_with("--")) continue;
    const size_t value = argument.find_first_of(interpreter->takes_value);
    if (argument.find_first_of(interpreter->takes_program) < value) break;
    if (value == argument.size() - 1) ++i;
  }
  return {};
}

bool IsInCache(const RunTrace& trace, std::string_view path) {
  return absl::StrContains(path, "/__pycache__/") ||
         (!IsWithin(path, trace.tree) && absl::StrContains(DirectoryName(path), "/."));
}

bool IsNamelessTemporary(const RunTrace& trace, const FileVersion& file) {
  return !file.survives && trace.Masked(file.path).ends_with("/*");
}

std::vector<int> Lookalikes(const RunRecord& run, const Process& model,
                            const std::vector<std::string>& arguments) {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(run.trace.processes); ++i) {
    const Process& process = run.trace.processes[i];
    if (process.name() == model.name() && process.arguments.size() == arguments.size() &&
        run.trace.Masked(process.directory) == run.trace.Masked(model.directory) &&
        SteadyArguments(run, i) == arguments) {
      found.push_back(i);
    }
  }
  return found;
}

}  // namespace

Step StepOf(const RunTrace& trace, int process) {
  int unit = process;
  for (int at = process; at != kNoIndex && !trace.processes[process].compiled;
       at = trace.processes[at].parent) {
    if (CompilerProbe(trace.processes[at]) != nullptr) unit = at;
  }
  return {trace, process, unit};
}

bool IsCompilation(const Step& step) { return CompilerProbe(step.unit()) != nullptr; }

std::string ShownPath(const RunTrace& trace, const std::string& path,
                      const std::string& directory) {
  if (!IsWithin(path, trace.tree) && !IsWithin(path, directory)) return path;
  return std::filesystem::path(path).lexically_relative(directory);
}

std::string SteadyPath(const RunTrace& trace, const std::string& path,
                       const std::string& directory) {
  if (path.ends_with(kPipedResult)) return "standard output";
  const std::string shown = ShownPath(trace, path, directory);
  std::string masked = trace.Masked(shown);
  const size_t star = masked.find("*/");
  if (masked != shown && star != std::string::npos && masked.rfind('/') > star + 1)
    masked.replace(star, masked.rfind('/') - star, "**");
  for (const Manifest* probe : Probes()) {
    for (const std::shared_ptr<const RE2>& name : probe->random_names) {
      if (std::string_view random; RE2::PartialMatch(masked, *name, &random))
        return masked.replace(random.data() - masked.data(), random.size(), "*");
    }
  }
  return masked;
}

std::string UnitName(const Step& step, const std::string& directory) {
  const RunTrace& trace = step.trace;
  if (step.unit().compiled) return step.unit().compiled->name;
  std::string path;
  if (const std::string_view source = SourceArgument(step.unit());
      IsCompilation(step) && !source.empty()) {
    path = ReplacePath(AbsolutePath(source, step.unit().directory), trace.shown_tree, trace.tree);
  } else {
    for (const int process :
         IsCompilation(step) ? trace.Family(step.unit_index) : std::vector{step.index}) {
      for (const int file : trace.processes[process].writes) {
        const FileVersion& written = trace.files[file];
        if (IsInCache(trace, written.path) || IsNamelessTemporary(trace, written)) continue;
        if (path.empty() || written.survives) path = written.path;
      }
    }
  }
  return path.empty() ? ToolName(step) : SteadyPath(trace, path, directory);
}

std::string ToolName(const Step& step) {
  const Process& unit = step.unit();
  const std::string_view script = unit.compiled ? "" : ScriptOf(unit);
  if (script.empty()) return std::string(unit.called());
  return absl::StrCat(unit.called(), " ", BaseName(script));
}

std::string StageName(const Step& step) {
  return IsCompilation(step) ? CompilerStageName(step) : ToolName(step);
}

std::vector<std::string> SteadyArguments(const RunRecord& run, int process) {
  std::vector<std::string> arguments;
  for (const std::string& argument : run.trace.processes[process].arguments) {
    arguments.push_back(
        run.trace.Masked(ReplacePath(argument, run.trace.shown_tree, run.trace.tree)));
  }
  return arguments;
}

std::map<int, std::vector<int>> StagesByUnit(const RunTrace& trace) {
  std::set<int> stages;
  for (int file = 0; file < std::ssize(trace.files); ++file) {
    const FileVersion& version = trace.files[file];
    if (version.survives || (version.digest && version.digest->size != 0))
      stages.insert(trace.AuthorOf(file));
  }
  for (int process = 0; process < std::ssize(trace.processes); ++process) {
    if (!trace.processes[process].stage_files.empty()) stages.insert(process);
  }
  std::map<int, std::vector<int>> units;
  for (const int stage : stages) units[StepOf(trace, stage).unit_index].push_back(stage);
  return units;
}

std::string TestOf(const RunTrace& trace, int process) {
  if (trace.processes[process].compiled) return trace.processes[process].compiled->test;
  const std::string prefix = absl::StrCat(wire::kTestVariable, "=");
  if (const auto& environment = trace.processes[process].environment) {
    for (const std::string& entry : *environment) {
      if (entry.starts_with(prefix)) return entry.substr(prefix.size());
    }
  }
  return "";
}

std::map<int, int> ProgramsBehindUnits(const RunTrace& trace) {
  std::multimap<uint64_t, int> by_code;
  for (const FileVersion& file : trace.files) {
    if (!file.label.empty() && !file.is_key())
      by_code.emplace(file.digest->low, file.writers[0].process);
  }
  std::map<int, int> programs;
  for (int index = 0; !by_code.empty() && !trace.processes[index].compiled; ++index) {
    const Step step = StepOf(trace, index);
    if (!IsCompilation(step) || programs.contains(step.unit_index)) continue;
    for (const int read : step.process().reads) {
      const auto earlier = programs.find(StepOf(trace, trace.AuthorOf(read)).unit_index);
      if (earlier != programs.end()) programs.emplace(step.unit_index, earlier->second);
      if (!trace.files[read].digest) continue;
      for (auto [at, end] = by_code.equal_range(trace.files[read].digest->low); at != end; ++at) {
        // Tests may compile equal programs.
        if (!programs.contains(step.unit_index) ||
            TestOf(trace, at->second) == TestOf(trace, index))
          programs[step.unit_index] = at->second;
      }
    }
  }
  return programs;
}

int FindTwin(const RunRecord& run, int process, const RunRecord& other) {
  const Process& model = run.trace.processes[process];
  const std::vector<std::string> arguments = SteadyArguments(run, process);
  const std::vector<int> here = Lookalikes(run, model, arguments);
  const std::vector<int> there = Lookalikes(other, model, arguments);
  const size_t place = std::ranges::find(here, process) - here.begin();
  return place < there.size() ? there[place] : kNoIndex;
}

}  // namespace lockstep::engine
