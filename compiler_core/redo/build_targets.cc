#include "compiler_core/redo/build_targets.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/redo/configurations.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine::redo {
namespace {

namespace fs = std::filesystem;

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

std::set<std::string> TargetsOf(const BuildRules& make) {
  std::set<std::string> configuration = make.Prerequisites({make.makefile});
  configuration.insert(make.makefile);
  std::set<std::string> targets;
  for (const auto& [name, rule] : make.by_target) {
    // Links are resolved later, so ".." has to stay.
    if (rule.is_wanted_file && rule.has_recipe && !configuration.contains(name))
      targets.insert(fs::path(make.directory) / name);
  }
  return targets;
}

std::vector<Suspect> FindUpToDateTargets(const RunRecord& run) {
  std::set<std::string> targets;
  for (const BuildRules& make : RulesOfMakes(run)) targets.merge(TargetsOf(make));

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
  for (const std::string& path : FindOldConfigurations(run))
    suspects.push_back({Suspect::Kind::kConfiguration, {path}});
  if (!files.files.empty()) suspects.push_back(std::move(files));
  return suspects;
}

}  // namespace lockstep::engine::redo
