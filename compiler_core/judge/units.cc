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

// The nodes of `trace` that could correspond to `model`, which is a node of `model_trace`.
std::vector<int> Lookalikes(const RunTrace& trace, const RunTrace& model_trace, int model) {
  const bool in_process = model_trace.CompileAt(model) != nullptr;
  const Process& wanted = model_trace.ProcessOf(model);
  const std::vector<std::string> signature = SignatureOf(model_trace, model);
  std::vector<int> found;
  for (int node = 0; node < trace.node_count(); ++node) {
    const Process& process = trace.ProcessOf(node);
    if ((trace.CompileAt(node) != nullptr) == in_process && process.name() == wanted.name() &&
        (in_process || process.arguments.size() == signature.size()) &&
        trace.Masked(process.directory) == trace.Masked(wanted.directory) &&
        SignatureOf(trace, node) == signature) {
      found.push_back(node);
    }
  }
  return found;
}

}  // namespace

Unit::Unit(const RunTrace& trace, int node) : trace_(trace), root_(node) {
  if (in_process() != nullptr) return;
  for (int at = node; at != kNoIndex; at = trace.processes[at].parent) {
    if (CompilerProbe(trace, at) != nullptr) root_ = at;
  }
}

std::string Unit::Name(const std::string& directory) const {
  if (const InProcessCompile* compile = in_process()) return compile->program.name;
  const Process& root = trace_.processes[root_];
  std::string path;
  if (const std::string_view source = SourceArgument(root); IsCompilation() && !source.empty()) {
    path = ReplacePath(AbsolutePath(source, root.directory), trace_.shown_tree, trace_.tree);
  } else {
    for (const int process : IsCompilation() ? trace_.Family(root_) : std::vector{root_}) {
      for (const int file : trace_.processes[process].writes) {
        const FileVersion& written = trace_.files[file];
        if (IsInCache(trace_, written.path) || IsNamelessTemporary(trace_, written)) continue;
        if (path.empty() || written.survives) path = written.path;
      }
    }
  }
  return path.empty() ? Tool() : SteadyPath(trace_, path, directory);
}

std::string Unit::Tool() const {
  const std::string_view script = in_process() != nullptr ? "" : ScriptOf(trace_.processes[root_]);
  if (script.empty()) return std::string(trace_.ToolOf(root_));
  return absl::StrCat(trace_.ToolOf(root_), " ", BaseName(script));
}

UnitId Unit::Id(const std::string& directory) const {
  UnitId id{.name = Name(directory), .test = TestOf(trace_, root_)};
  if (const InProcessCompile* compile = in_process()) {
    const CompiledProgram& program = compile->program;
    id.variant =
        absl::StrCat(program.words, program.words.empty() ? "" : " ", program.VariantTag());
  }
  return id;
}

Step StepOf(const RunTrace& trace, int node) { return {trace, node, Unit(trace, node).root()}; }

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

std::string StageName(const RunTrace& trace, int node) {
  const Unit unit(trace, node);
  return unit.IsCompilation() ? CompilerStageName({trace, node, unit.root()}) : unit.Tool();
}

std::vector<std::string> SignatureOf(const RunTrace& trace, int node) {
  std::vector<std::string> words;
  if (const InProcessCompile* compile = trace.CompileAt(node)) {
    words = {std::string(trace.ToolOf(node)), compile->program.Identity(), compile->program.test};
  } else {
    words = trace.processes[node].arguments;
  }
  for (std::string& word : words)
    word = trace.Masked(ReplacePath(word, trace.shown_tree, trace.tree));
  return words;
}

std::map<int, std::vector<int>> StagesByUnit(const RunTrace& trace) {
  std::set<int> stages;
  for (int file = 0; file < std::ssize(trace.files); ++file) {
    const FileVersion& version = trace.files[file];
    if (version.survives || (version.digest && version.digest->size != 0))
      stages.insert(trace.AuthorOf(file));
  }
  for (int node = 0; node < trace.node_count(); ++node) {
    if (!trace.node(node).stage_files.empty()) stages.insert(node);
  }
  std::map<int, std::vector<int>> units;
  for (const int stage : stages) units[Unit(trace, stage).root()].push_back(stage);
  return units;
}

std::string TestOf(const RunTrace& trace, int node) {
  if (const InProcessCompile* compile = trace.CompileAt(node)) return compile->program.test;
  const std::string prefix = absl::StrCat(wire::kTestVariable, "=");
  if (const auto& environment = trace.processes[node].environment) {
    for (const std::string& entry : *environment) {
      if (entry.starts_with(prefix)) return entry.substr(prefix.size());
    }
  }
  return "";
}

std::map<int, int> ProgramsBehindUnits(const RunTrace& trace) {
  std::multimap<uint64_t, int> by_code;
  for (const FileVersion& file : trace.files) {
    if (file.in_memory() && !file.is_key())
      by_code.emplace(file.digest->low, file.writers[0].process);
  }
  std::map<int, int> programs;
  for (int index = 0; !by_code.empty() && index < std::ssize(trace.processes); ++index) {
    const Unit unit(trace, index);
    if (!unit.IsCompilation() || programs.contains(unit.root())) continue;
    for (const int read : trace.processes[index].reads) {
      const auto earlier = programs.find(Unit(trace, trace.AuthorOf(read)).root());
      if (earlier != programs.end()) programs.emplace(unit.root(), earlier->second);
      if (!trace.files[read].digest) continue;
      for (auto [at, end] = by_code.equal_range(trace.files[read].digest->low); at != end; ++at) {
        // Several tests may generate the same code, so a compile in the same test is preferred.
        if (!programs.contains(unit.root()) || TestOf(trace, at->second) == TestOf(trace, index))
          programs[unit.root()] = at->second;
      }
    }
  }
  return programs;
}

int FindTwin(const RunTrace& trace, int node, const RunTrace& other) {
  const std::vector<int> here = Lookalikes(trace, trace, node);
  const std::vector<int> there = Lookalikes(other, trace, node);
  const size_t place = std::ranges::find(here, node) - here.begin();
  return place < there.size() ? there[place] : kNoIndex;
}

}  // namespace lockstep::engine
