#include "compiler_core/run/build_rules.h"

#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

std::vector<std::string> WordsOf(std::string_view text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

// The value of the last option such as "-C build" or "-Cbuild", or else `usual`.
std::string OptionOf(const Process& process, std::string_view option, std::string usual) {
  for (size_t i = 1; i < process.arguments.size(); ++i) {
    const std::string& word = process.arguments[i];
    if (word == option && i + 1 < process.arguments.size()) {
      usual = process.arguments[++i];
    } else if (word.starts_with(option)) {
      usual = word.substr(option.size());
    }
  }
  return usual;
}

// A build statement has the form "build OUTPUTS: RULE INPUTS |@ VALIDATIONS".
BuildRules RulesOfNinja(const RunRecord& run, const Process& ninja) {
  BuildRules rules{.directory = DirectoryOfNinja(ninja)};
  const std::string path =
      ReplacePath(AbsolutePath(OptionOf(ninja, "-f", "build.ninja"), rules.directory),
                  run.trace.shown_tree, run.trace.tree);
  const auto written = run.files.find(path);
  const std::string text = absl::StrReplaceAll(
      ReadFile(written != run.files.end() ? written->second.location : path).value_or(""),
      {{"$\n", " "}});
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, "build ")) continue;
    const std::pair<std::string_view, std::string_view> sides =
        absl::StrSplit(line.substr(0, line.find("|@")), absl::MaxSplits(':', 1));
    std::vector<std::string> inputs = WordsOf(sides.second);
    if (inputs.empty()) continue;
    const bool has_recipe = inputs[0] != "phony";
    inputs.erase(inputs.begin());
    for (const std::string& output : WordsOf(sides.first)) {
      if (output != "|") rules.by_target[output] = {inputs, has_recipe};
    }
  }
  return rules;
}

}  // namespace

std::set<std::string> BuildRules::Prerequisites(std::vector<std::string> targets) const {
  std::set<std::string> found;
  while (!targets.empty()) {
    const auto rule = by_target.find(targets.back());
    targets.pop_back();
    if (rule == by_target.end()) continue;
    for (const std::string& name : rule->second.prerequisites) {
      if (found.insert(name).second) targets.push_back(name);
    }
  }
  return found;
}

// One paragraph of make's database looks like this:
//
//     a.o: a.c a.h
//     #  File has been updated.
//     #  recipe to execute (from 'Makefile', line 3):
//     <tab>$(CC) -c $<
//
// make calls a file "updated" once it has considered it, whether or not the recipe ran.
BuildRules ParseMakeRules(std::string_view listing) {
  const std::vector<std::string_view> lines = absl::StrSplit(listing, '\n');
  if (lines.size() < 2) return {};
  BuildRules rules{std::string(lines[0]), std::string(lines[1])};
  struct Paragraph {
    BuildRule* rule = nullptr;
    bool considered = false;
    bool phony = false;
    bool in_recipe = false;
  } at;
  for (const std::string_view line : std::span(lines).subspan(2)) {
    if (line.empty()) {
      at = {};
    } else if (at.in_recipe) {
      at.rule->has_recipe |= !absl::StripAsciiWhitespace(line).empty();
      at.rule->is_wanted_file |= at.considered && !at.phony;
    } else if (line.starts_with('#')) {
      if (at.rule == nullptr) continue;
      at.considered |= line.starts_with("#  File has been updated");
      at.phony |= line.starts_with("#  Phony target");
      at.in_recipe = line.starts_with("#  recipe to execute");
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      at.rule = &rules.by_target[std::string(line.substr(0, colon))];
      // Lines that set the target's own variables come first, and begin in the same way.
      if (line.find("= ", colon) == std::string_view::npos)
        std::ranges::move(WordsOf(line.substr(colon + 1)),
                          std::back_inserter(at.rule->prerequisites));
    }
  }
  return rules;
}

std::vector<BuildRules> RulesOfMakes(const RunRecord& run, std::string_view prefix) {
  std::vector<BuildRules> all;
  const std::string folder = absl::StrCat(run.folder, "/", wire::kMakeFolder);
  for (const std::string& name : ListDirectory(folder).value_or(std::vector<std::string>())) {
    if (name.starts_with(prefix))
      all.push_back(ParseMakeRules(ReadFile(absl::StrCat(folder, "/", name)).value_or("")));
  }
  return all;
}

BuildRules RulesOf(const RunRecord& run, int process) {
  const Process& tool = run.trace.processes[process];
  const auto id = run.trace.activity.job_runners.find(process);
  if (!tool.IsBuildTool() || id == run.trace.activity.job_runners.end()) return {};
  if (!tool.name().ends_with("make")) return RulesOfNinja(run, tool);
  std::vector<BuildRules> rules = RulesOfMakes(run, absl::StrCat(id->second, "."));
  // In a long build, a later make may get the same id.
  return rules.size() == 1 ? std::move(rules[0]) : BuildRules();
}

bool IsNinjaManifest(std::string_view path) {
  return path.ends_with(".ninja") && BaseName(path).starts_with("build");
}

std::string DirectoryOfNinja(const Process& ninja) {
  return AbsolutePath(OptionOf(ninja, "-C", ninja.directory), ninja.directory);
}

}  // namespace lockstep::engine
