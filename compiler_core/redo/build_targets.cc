#include "compiler_core/redo/build_targets.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::redo {
namespace {

namespace fs = std::filesystem;

// One paragraph of make's database, such as:
//
//     a.o: a.c a.h
//     #  File has been updated.
//     #  recipe to execute (from 'Makefile', line 3):
//     <tab>$(CC) -c $<
//
// Make calls a file "updated" once it has considered it, whether or not the recipe ran.
struct Rule {
  std::vector<std::string_view> prerequisites;
  bool considered = false;
  bool phony = false;
  bool has_recipe = false;
};

std::map<std::string_view, Rule> ParseRules(std::span<const std::string_view> lines) {
  std::map<std::string_view, Rule> rules;
  Rule* rule = nullptr;
  bool in_recipe = false;
  for (const std::string_view line : lines) {
    if (line.empty()) {
      rule = nullptr;
      in_recipe = false;
    } else if (in_recipe) {
      rule->has_recipe |= !absl::StripAsciiWhitespace(line).empty();
    } else if (line.starts_with('#')) {
      if (rule == nullptr) continue;
      rule->considered |= line.starts_with("#  File has been updated");
      rule->phony |= line.starts_with("#  Phony target");
      in_recipe = line.starts_with("#  recipe to execute");
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      // Lines that set the target's own variables come first, and begin in the same way.
      rule = &rules[line.substr(0, colon)];
      for (const std::string_view word : absl::StrSplit(line.substr(colon + 1), ' '))
        rule->prerequisites.push_back(word);
    }
  }
  return rules;
}

// Whether a process of the run opened the file for writing, even if the content stayed the same.
bool WasWritten(const RunRecord& run, const std::string& path) {
  return run.files.contains(path) || run.trace.latest.contains(path);
}

// Converts a path that the run saw into the real one, under which the run's files are recorded.
// Returns "" if its folder does not exist.
std::string RealPath(const RunTrace& trace, const std::string& seen) {
  const fs::path path = ReplacePath(seen, trace.shown_tree, trace.tree);
  std::error_code error;
  const fs::path folder = fs::canonical(path.parent_path(), error);
  return error ? "" : (folder / path.filename()).lexically_normal().string();
}

// The existing targets in ninja's log that the run did not write. A row of the log has the
// tab-separated fields start, end, mtime, output and command hash. CMake's own files are listed
// too, and are skipped.
std::set<std::string> TargetsLeftByNinja(const RunRecord& run, const std::string& log,
                                         const std::string& directory) {
  std::set<std::string> left;
  const std::string text = ReadFile(log).value_or("");
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, '\t');
    if (fields.size() < 5 || fields[3].ends_with(".ninja") || IsBookkeeping(fields[3])) continue;
    const std::string path = RealPath(run.trace, AbsolutePath(fields[3], directory));
    if (std::error_code error; fs::exists(path, error) && !WasWritten(run, path)) left.insert(path);
  }
  return left;
}

// `ninja -C build` changes its directory after its start.
std::string DirectoryOfNinja(const Process& ninja) {
  std::string directory = ninja.directory;
  for (size_t i = 1; i < ninja.arguments.size(); ++i) {
    const std::string& argument = ninja.arguments[i];
    if (argument == "-C" && i + 1 < ninja.arguments.size()) {
      directory = AbsolutePath(ninja.arguments[i + 1], ninja.directory);
    } else if (argument.starts_with("-C")) {
      directory = AbsolutePath(argument.substr(2), ninja.directory);
    }
  }
  return directory;
}

// With its log hidden, ninja builds all again but the targets of rules with `generator = 1`.
// Returns those of them that the run went on to use.
std::set<std::string> GeneratorTargets(const RunRecord& run) {
  std::set<std::string> used;
  for (const InputUse& use : run.trace.inputs) used.insert(use.path);
  std::set<std::string> targets;
  for (const auto& [log, version] : run.trace.latest) {
    if (!log.ends_with("/.ninja_log") || used.contains(log) || IsInProbedCache(log)) continue;
    const Process& ninja = run.trace.ProcessOf(run.trace.AuthorOf(version));
    std::ranges::set_intersection(TargetsLeftByNinja(run, log, DirectoryOfNinja(ninja)), used,
                                  std::inserter(targets, targets.end()));
  }
  return targets;
}

}  // namespace

std::set<std::string> ParseMakeTargets(std::string_view listing) {
  const std::vector<std::string_view> lines = absl::StrSplit(listing, '\n');
  if (lines.size() < 2) return {};
  std::map<std::string_view, Rule> rules = ParseRules(std::span(lines).subspan(2));
  // Drop the first makefile and, transitively, its prerequisites.
  for (std::vector configuration = {lines[1]}; !configuration.empty();) {
    const auto rule = rules.extract(configuration.back());
    configuration.pop_back();
    if (rule) std::ranges::copy(rule.mapped().prerequisites, std::back_inserter(configuration));
  }
  std::set<std::string> targets;
  for (const auto& [name, rule] : rules) {
    // Links are resolved later, so ".." has to stay.
    if (rule.considered && rule.has_recipe && !rule.phony)
      targets.insert(fs::path(lines[0]) / name);
  }
  return targets;
}

std::vector<Suspect> FindUpToDateTargets(const RunRecord& run) {
  std::set<std::string> targets;
  const std::string folder = absl::StrCat(run.folder, "/", wire::kMakeFolder);
  for (const std::string& name : ListDirectory(folder).value_or(std::vector<std::string>()))
    targets.merge(ParseMakeTargets(ReadFile(absl::StrCat(folder, "/", name)).value_or("")));

  Suspect files{Suspect::Kind::kTargets};
  std::vector<Suspect> suspects;
  for (std::string target : targets) {
    while (target.ends_with('/')) target.pop_back();
    const std::string path = RealPath(run.trace, target);
    std::error_code error;
    const fs::file_status status = fs::symlink_status(path, error);
    if (!fs::exists(status) || WasWritten(run, path) || IsInProbedCache(path)) continue;
    if (fs::is_directory(status)) {
      suspects.push_back({.kind = Suspect::Kind::kFolder, .folder = path});
    } else if (!fs::is_directory(path, error)) {
      files.files.insert(path);
    }
  }
  for (const InputUse& use : run.trace.inputs) {
    if (use.path.ends_with("/.ninja_log") && !IsInProbedCache(use.path) &&
        !files.files.contains(use.path) &&
        !TargetsLeftByNinja(run, use.path, DirectoryOfNinja(run.trace.processes[use.process]))
             .empty()) {
      files.files.insert(use.path);
    }
  }
  files.files.merge(GeneratorTargets(run));
  if (!files.files.empty()) suspects.push_back(std::move(files));
  return suspects;
}

}  // namespace lockstep::engine::redo
