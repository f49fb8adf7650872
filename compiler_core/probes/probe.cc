#include "compiler_core/probes/probe.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/mapped_file.h"
#include "catalog/catalog.h"

namespace lockstep::engine {
namespace {

// The name by which a Change reaches the node's compiler: a library's or an executable's.
std::string_view ChangeName(const RunTrace& trace, int node) {
  const InProcessCompile* compile = trace.CompileAt(node);
  return compile != nullptr ? std::string_view(compile->program.tool)
                            : trace.processes[node].name();
}

// An in-process compile goes by the name of its library, and also by that of its host.
bool IsNamedIn(const Patterns& patterns, const RunTrace& trace, int node) {
  return IsAnyTool(patterns, trace.ProcessOf(node).name()) ||
         IsAnyTool(patterns, ChangeName(trace, node));
}

bool HasAnyArgument(const Patterns& patterns, const RunTrace& trace, int node) {
  return trace.CompileAt(node) == nullptr &&
         std::ranges::any_of(trace.processes[node].arguments,
                             [&](const std::string& each) { return MatchesAny(patterns, each); });
}

std::string_view SourceOf(const RunTrace& trace, int node) {
  return trace.CompileAt(node) == nullptr ? SourceArgument(trace.processes[node]) : "";
}

bool Meets(const RunTrace& trace, int node, const Rule& rule, const Manifest& probe) {
  const bool has_compilers = !probe.programs.empty() || !probe.libraries.empty();
  const bool is_meant = rule.programs.empty()
                            ? !has_compilers || CompilerProbe(trace, node) == &probe
                            : IsNamedIn(rule.programs, trace, node);
  // `failed` and `has_source` are optional, so each is tested for not being the opposite.
  return is_meant && !IsNamedIn(rule.not_programs, trace, node) &&
         (rule.arguments.empty() || HasAnyArgument(rule.arguments, trace, node)) &&
         !HasAnyArgument(rule.not_arguments, trace, node) &&
         rule.failed != !trace.ExitedBadly(node) &&
         rule.has_source != SourceOf(trace, node).empty();
}

// The outermost process between the step and its compiler driver, other than a shell or a second
// copy of the driver. If there is none, the driver itself.
int ToolOfStep(const Step& step) {
  int tool = step.unit_index;
  for (int at = step.index; at != step.unit_index; at = step.trace.processes[at].parent) {
    const Process& process = step.trace.processes[at];
    const std::string_view name = process.name();
    if (!process.forked && name != "sh" && name != "dash" && name != "bash" &&
        name != step.trace.processes[step.unit_index].name())
      tool = at;
  }
  return tool;
}

// The node that meets the rule's conditions in this step, or kNoIndex.
int Match(const Step& step, const Rule& rule, const Manifest& probe) {
  if (!rule.stages.empty() || !rule.not_stages.empty()) {
    const std::string stage = CompilerStageName(step);
    if (MatchesAny(rule.not_stages, stage) ||
        (!rule.stages.empty() && !MatchesAny(rule.stages, stage)))
      return kNoIndex;
  }
  int found = kNoIndex;
  const auto consider = [&](int node) {
    if (Meets(step.trace, node, rule, probe)) found = node;
  };
  switch (rule.scope) {
    case Rule::Scope::kStep:
      consider(step.index);
      break;
    case Rule::Scope::kUnit:
      consider(step.unit_index);
      break;
    case Rule::Scope::kTool:
      consider(ToolOfStep(step));
      break;
    case Rule::Scope::kAncestor:
      for (int at = step.index; at != kNoIndex; at = step.trace.node(at).parent) consider(at);
      break;
    case Rule::Scope::kRun:
      for (int at = 0; at < step.trace.node_count(); ++at) consider(at);
      break;
  }
  return found;
}

// Fills in all placeholders but "{tree}", which differs from run to run.
std::string Expand(std::string_view text, const RunTrace& trace, int node) {
  const std::string_view source = SourceOf(trace, node);
  // A seed has to be the same wherever the tree lies.
  const std::string_view in_tree = absl::StripPrefix(source, trace.shown_tree + "/");
  return absl::StrReplaceAll(text, {{"{program}", trace.ToolOf(node)},
                                    {"{file}", trace.ProcessOf(node).name()},
                                    {"{source}", trace.Masked(in_tree)},
                                    {"{source_name}", BaseName(source)}});
}

Remedy RemedyOf(const Rule& rule, const RunTrace& trace, int node) {
  Change change{.variables = ParseVariables(rule.variables), .cmake = rule.cmake};
  for (const std::string& argument : rule.added) {
    change.arguments.push_back(Expand(argument, trace, node));
    change.patterns.push_back(Expand(
        absl::StrReplaceAll(argument, {{"{source}", "{output}"}, {"{source_name}", "{output}"}}),
        trace, node));
  }
  std::vector<std::string> words;
  if (!rule.added.empty()) {
    change.program = ChangeName(trace, node);
    change.called = trace.ToolOf(node);
    words.push_back(absl::StrCat("add ", absl::StrJoin(change.arguments, " ")));
    if (rule.scope != Rule::Scope::kUnit)
      absl::StrAppend(&words.back(), " to ", trace.ToolOf(node));
  }
  if (!rule.variables.empty())
    words.push_back(absl::StrCat("set ", absl::StrJoin(rule.variables, " ")));
  for (const auto& [name, more] : ParseVariables(rule.appended)) {
    const auto& environment = trace.ProcessOf(node).environment;
    const std::string own = environment ? ParseVariables(*environment)[name] : "";
    change.variables[name] = absl::StrCat(own, own.empty() ? "" : " ", more);
    words.push_back(absl::StrCat("add ", more, " to ", name));
  }
  return {rule.text.empty() ? absl::StrJoin(words, ", and ") : Expand(rule.text, trace, node),
          std::move(change)};
}

// Applies one list of rules of every probe.
bool ExecutableContains(const Step& step, std::string_view text) {
  const auto file = MappedFile::Open(
      step.executable.empty() ? step.trace.ProcessOf(step.index).program : step.executable);
  return file.ok() && absl::StrContains((*file)->content(), text);
}

std::vector<Remedy> Apply(std::vector<Rule> Manifest::* rules, std::string_view topic,
                          const Step& step) {
  std::vector<Remedy> remedies;
  for (const Manifest* probe : Probes()) {
    for (const Rule& rule : probe->*rules) {
      if (!rule.topics.empty() && !MatchesAny(rule.topics, topic)) continue;
      if (!rule.contains.empty() && !ExecutableContains(step, rule.contains)) continue;
      if (const int node = Match(step, rule, *probe); node != kNoIndex)
        remedies.push_back(RemedyOf(rule, step.trace, node));
    }
  }
  return remedies;
}

}  // namespace

const Manifest* CompilerProbe(const RunTrace& trace, int node) {
  if (const InProcessCompile* compile = trace.CompileAt(node)) {
    for (const Manifest* probe : Probes()) {
      if (MatchesAny(probe->libraries, compile->program.tool)) return probe;
    }
    static const auto* const kHooksOnly = new Manifest;
    return kHooksOnly;
  }
  const Process& process = trace.processes[node];
  if (process.forked) return nullptr;
  const Manifest* fallback = nullptr;
  for (const Manifest* probe : Probes()) {
    if (IsAnyTool(probe->programs, process.name())) return probe;
    if (probe->claims_traced && !process.stage_files.empty()) fallback = probe;
  }
  return fallback;
}

std::string CompilerStageName(const Step& step) {
  if (step.trace.CompileAt(step.index) != nullptr) return "compilation";
  if (const Manifest* probe = CompilerProbe(step.trace, step.unit_index)) {
    for (const Rule& rule : probe->stages) {
      if (const int node = Match(step, rule, *probe); node != kNoIndex)
        return Expand(rule.text, step.trace, node);
    }
  }
  return std::string(step.trace.ProcessOf(step.index).name());
}

std::vector<Remedy> RemediesOf(const Step& step, Dimension cause) {
  return Apply(&Manifest::remedies, NameOf(cause), step);
}

std::vector<Remedy> RemediesOfAutotuning(const Step& step) {
  return Apply(&Manifest::remedies, "autotune", step);
}

Remedy AdviceOf(const Step& step, Dimension cause) {
  const std::vector<Remedy> advice = Apply(&Manifest::advice, NameOf(cause), step);
  return advice.empty() ? Remedy() : advice.front();
}

std::vector<Remedy> ExactMathChanges(const Step& step, Shortcut shortcut) {
  return Apply(&Manifest::exact_math, kMathModes[static_cast<size_t>(shortcut)], step);
}

std::vector<Remedy> InspectionChanges(const Step& step, std::string_view shows) {
  return Apply(&Manifest::inspections, shows, step);
}

bool HasDeepTrace(const Step& step) {
  return std::ranges::any_of(Collect(&Manifest::deeply_tapped_programs),
                             [&](const std::string& prefix) {
                               return step.trace.ProcessOf(step.index).name().starts_with(prefix);
                             });
}

bool HasSites(const Step& step) {
  return AnyProbeLists(&Manifest::site_programs, step.trace.ProcessOf(step.index).name());
}

bool HasArgument(const Process& process, std::string_view argument) {
  return std::ranges::find(process.arguments, argument) != process.arguments.end();
}

std::string_view OutputArgument(const Process& process) {
  const auto flag = std::ranges::find(process.arguments, "-o");
  if (process.arguments.end() - flag >= 2) return flag[1];
  return HasArgument(process, "-o-") || HasArgument(process, "-o=-") ? "-" : "";
}

std::string_view SourceArgument(const Process& process) {
  static constexpr auto kEndings = std::to_array<std::string_view>(
      {".c",   ".cc", ".cpp", ".cxx", ".c++", ".cppm", ".cu", ".hip", ".cl",  ".ll", ".bc",
       ".mir", ".i",  ".ii",  ".s",   ".m",   ".mm",   ".f",  ".f90", ".ptx", ".h",  ".hpp"});
  static constexpr auto kTakeFiles = std::to_array<std::string_view>(
      {"-o", "--output-file", "-include", "-imacros", "-MF", "-MT", "-MQ", "-main-file-name",
       "-mlink-builtin-bitcode", "-mlink-bitcode-file"});
  for (size_t i = 1; i < process.arguments.size(); ++i) {
    const std::string& argument = process.arguments[i];
    if (std::ranges::find(kTakeFiles, argument) != kTakeFiles.end()) {
      ++i;
    } else if (const size_t dot = argument.rfind('.');
               dot != std::string::npos && !argument.starts_with('-') &&
               (std::ranges::find(kEndings, absl::AsciiStrToLower(argument.substr(dot))) !=
                    kEndings.end() ||
                AnyProbeLists(&Manifest::source_files, argument))) {
      return argument;
    }
  }
  return "";
}

}  // namespace lockstep::engine
