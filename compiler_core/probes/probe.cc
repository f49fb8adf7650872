#include "compiler_core/probes/probe.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "catalog/catalog.h"

namespace lockstep::engine {
namespace {

// The name by which a change reaches the process's compiler.
std::string_view ChangeName(const Process& process) {
  return process.compiled ? std::string_view(process.compiled->tool) : process.name();
}

bool IsNamedIn(const Patterns& patterns, const Process& process) {
  return IsAnyTool(patterns, process.name()) || IsAnyTool(patterns, ChangeName(process));
}

bool HasAnyArgument(const Process& process, const Patterns& patterns) {
  return std::ranges::any_of(process.arguments,
                             [&](const std::string& each) { return MatchesAny(patterns, each); });
}

bool Meets(const Process& process, const Rule& rule, const Manifest& probe) {
  const bool has_compilers = !probe.programs.empty() || !probe.libraries.empty();
  const bool is_meant = rule.programs.empty() ? !has_compilers || CompilerProbe(process) == &probe
                                              : IsNamedIn(rule.programs, process);
  return is_meant && !IsNamedIn(rule.not_programs, process) &&
         (rule.arguments.empty() || HasAnyArgument(process, rule.arguments)) &&
         !HasAnyArgument(process, rule.not_arguments) && rule.failed != !process.failed() &&
         rule.has_source != SourceArgument(process).empty();
}

// See Rule::Scope::kTool.
const Process& ToolOf(const Step& step) {
  const Process* tool = &step.unit();
  for (int at = step.index; at != step.unit_index; at = step.trace.processes[at].parent) {
    const Process& process = step.trace.processes[at];
    const std::string_view name = process.name();
    if (!process.forked && name != "sh" && name != "dash" && name != "bash" &&
        name != step.unit().name())
      tool = &process;
  }
  return *tool;
}

// The process that meets the rule's conditions in this step, or null.
const Process* Match(const Step& step, const Rule& rule, const Manifest& probe) {
  if (!rule.stages.empty() || !rule.not_stages.empty()) {
    const std::string stage = CompilerStageName(step);
    if (MatchesAny(rule.not_stages, stage) ||
        (!rule.stages.empty() && !MatchesAny(rule.stages, stage)))
      return nullptr;
  }
  const Process* found = nullptr;
  const auto consider = [&](const Process& process) {
    if (Meets(process, rule, probe)) found = &process;
  };
  switch (rule.scope) {
    case Rule::Scope::kStep:
      consider(step.process());
      break;
    case Rule::Scope::kUnit:
      consider(step.unit());
      break;
    case Rule::Scope::kTool:
      consider(ToolOf(step));
      break;
    case Rule::Scope::kAncestor:
      for (int at = step.index; at != kNoIndex; at = step.trace.processes[at].parent)
        consider(step.trace.processes[at]);
      break;
    case Rule::Scope::kRun:
      std::ranges::for_each(step.trace.processes, consider);
      break;
  }
  return found;
}

// Fills in all placeholders but "{tree}", which differs from run to run.
std::string Expand(std::string_view text, const RunTrace& trace, const Process& process) {
  const std::string_view source = SourceArgument(process);
  return absl::StrReplaceAll(text, {{"{program}", process.called()},
                                    {"{file}", process.name()},
                                    {"{source}", trace.Masked(source)},
                                    {"{source_name}", BaseName(source)}});
}

Remedy RemedyOf(const Rule& rule, const RunTrace& trace, const Process& process) {
  Change change{.variables = ParseVariables(rule.variables)};
  for (const std::string& argument : rule.added)
    change.arguments.push_back(Expand(argument, trace, process));
  std::vector<std::string> words;
  if (!rule.added.empty()) {
    change.program = ChangeName(process);
    words.push_back(absl::StrCat("add ", absl::StrJoin(change.arguments, " ")));
    if (rule.scope != Rule::Scope::kUnit) absl::StrAppend(&words.back(), " to ", process.called());
  }
  if (!rule.variables.empty())
    words.push_back(absl::StrCat("set ", absl::StrJoin(rule.variables, " ")));
  return {rule.text.empty() ? absl::StrJoin(words, ", and ") : Expand(rule.text, trace, process),
          std::move(change)};
}

// Applies one list of rules of every probe.
std::vector<Remedy> Apply(std::vector<Rule> Manifest::* rules, std::string_view topic,
                          const Step& step) {
  std::vector<Remedy> remedies;
  for (const Manifest* probe : Probes()) {
    for (const Rule& rule : probe->*rules) {
      if (!rule.topics.empty() && !MatchesAny(rule.topics, topic)) continue;
      if (const Process* process = Match(step, rule, *probe))
        remedies.push_back(RemedyOf(rule, step.trace, *process));
    }
  }
  return remedies;
}

}  // namespace

const Manifest* CompilerProbe(const Process& process) {
  if (process.forked) return nullptr;
  const Manifest* fallback = nullptr;
  for (const Manifest* probe : Probes()) {
    if (process.compiled ? MatchesAny(probe->libraries, process.compiled->tool)
                         : IsAnyTool(probe->programs, process.name()))
      return probe;
    if (probe->claims_traced && !process.stage_files.empty()) fallback = probe;
  }
  // A compiler that reports units from inside a process needs no more than its hooks.
  static const auto* const kHooksOnly = new Manifest;
  return process.compiled ? kHooksOnly : fallback;
}

std::string CompilerStageName(const Step& step) {
  if (step.unit().compiled) return "compilation";
  if (const Manifest* probe = CompilerProbe(step.unit())) {
    for (const Rule& rule : probe->stages) {
      if (const Process* process = Match(step, rule, *probe))
        return Expand(rule.text, step.trace, *process);
    }
  }
  return std::string(step.process().name());
}

std::vector<Remedy> RemediesOf(const Step& step, Dimension cause) {
  return Apply(&Manifest::remedies, NameOf(cause), step);
}

std::string AdviceOf(const Step& step, Dimension cause) {
  const std::vector<Remedy> advice = Apply(&Manifest::advice, NameOf(cause), step);
  return advice.empty() ? "" : advice.front().text;
}

std::vector<Remedy> ExactMathChanges(const Step& step, Shortcut shortcut) {
  return Apply(&Manifest::exact_math, kMathModes[static_cast<size_t>(shortcut)], step);
}

bool HasDeepTrace(const Step& step) {
  return std::ranges::any_of(
      Collect(&Manifest::deeply_tapped_programs),
      [&](const std::string& prefix) { return step.process().name().starts_with(prefix); });
}

bool HasSites(const Step& step) {
  return AnyProbeLists(&Manifest::site_programs, step.process().name());
}

bool IsBuildTool(const Process& process) {
  const std::string_view name = process.name();
  return !process.forked &&
         (name == "make" || name == "gmake" || name == "ninja" || name == "samu");
}

bool HasArgument(const Process& process, std::string_view argument) {
  return std::ranges::find(process.arguments, argument) != process.arguments.end();
}

std::string_view SourceArgument(const Process& process) {
  static constexpr auto kEndings = std::to_array<std::string_view>(
      {".c", ".cc", ".cpp", ".cxx", ".c++", ".cppm", ".cu",  ".hip", ".cl", ".ll",  ".bc",  ".mir",
       ".i", ".ii", ".s",   ".m",   ".mm",  ".f",    ".f90", ".ptx", ".h",  ".hpp", ".mlir"});
  static constexpr auto kTakeFiles = std::to_array<std::string_view>(
      {"-o", "--output-file", "-include", "-imacros", "-MF", "-MT", "-MQ", "-main-file-name",
       "-mlink-builtin-bitcode", "-mlink-bitcode-file"});
  for (size_t i = 1; i < process.arguments.size(); ++i) {
    const std::string& argument = process.arguments[i];
    if (std::ranges::find(kTakeFiles, argument) != kTakeFiles.end()) {
      ++i;
    } else if (const size_t dot = argument.rfind('.');
               dot != std::string::npos && !argument.starts_with('-') &&
               std::ranges::find(kEndings, absl::AsciiStrToLower(argument.substr(dot))) !=
                   kEndings.end()) {
      return argument;
    }
  }
  return "";
}

}  // namespace lockstep::engine
