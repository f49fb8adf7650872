#include "compiler_core/redo/reused_files.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "catalog/catalog.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/judge/outside_files.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/redo/signs.h"
#include "re2/re2.h"

namespace lockstep::engine::redo {
namespace {

using Kind = Suspect::Kind;

bool Matches(std::string_view text, const LazyRE2& pattern) {
  return RE2::PartialMatch(text, *pattern);
}

bool Exists(std::string_view folder, std::string_view name) {
  return access(absl::StrCat(folder, "/", name).c_str(), F_OK) == 0;
}

bool IsShell(const Process& process) {
  static const LazyRE2 kNames = {R"(^(?:(?:ba|da|z|k)?sh|test|\[)$)"};
  return Matches(process.name(), kNames);
}

// Whether the process might reuse results of an earlier run. The system's own programs only do what
// their arguments say, unless they run a script or a build.
bool MayKeepResults(const Process& process) {
  static const LazyRE2 kRunsScripts = {
      R"(^(?:python|pypy|perl|ruby|node|java|lua|php|tclsh|julia|R$|bmake|cargo|stat$))"};
  const bool is_systems = process.program.starts_with("/usr/bin/") ||
                          process.program.starts_with("/usr/lib") ||
                          process.program.starts_with("/bin/");
  return !is_systems || IsShell(process) || Matches(process.name(), kRunsScripts);
}

// The files that these tools use are either handled in another way, or are the user's
// configuration.
bool IsKnownTool(const Process& process) {
  static const LazyRE2 kNames = {R"(^(?:cmake|ctest|git|git-.*|ssh|lockstep.*)$)"};
  return process.IsBuildTool() || AnyProbeLists(&Manifest::compiler_caches, process.name()) ||
         Matches(process.name(), kNames);
}

bool IsKnownState(std::string_view path) {
  static const LazyRE2 kNames = {
      R"(/(?:\.git|\.hg|\.ssh|CMakeFiles)"
      R"(|CMakeCache\.txt|meson-[a-z]+|build\.ninja|\.ninja_\w+|[^/]*\.(?:log|lock))(?:/|$))",
      RE2::Latin1};
  const bool is_setting = absl::StrContains(path, "/.config/") && !IsNamedLikeCache(path);
  return is_setting || Matches(path, kNames) || IsInToolState(path);
}

// A compiler's own cache may hold modules and optimised objects, but never sources or libraries.
bool IsSourceOrLibrary(std::string_view path) {
  static const LazyRE2 kNames = {
      R"(/include/|\.(?:[ch](?:c|pp|xx)?|hh|cuh?|hip|in[cl]|[it]pp|def|a|so[.\d]*)$)", RE2::Latin1};
  return Matches(path, kNames);
}

bool IsScriptOf(const Process& process, std::string_view path) {
  return IsScriptOrSettings(path) && process.arguments.size() > 1 &&
         BaseName(process.arguments[1]) == BaseName(path);
}

// Returns those of `paths` that git tracks, or that are folders with a tracked file in them.
std::set<std::string> TrackedByGit(const RunRecord& run, const std::set<std::string>& paths) {
  const std::string& tree = run.trace.tree;
  const auto in_tree = [&](const std::string& path) { return IsWithin(path, tree); };
  if (std::ranges::none_of(paths, in_tree) || !Exists(CheckoutAround(tree), ".git")) return {};
  const auto search_path = run.variables.find("PATH");
  const std::string git =
      FindProgram("git", search_path != run.variables.end() ? search_path->second : "/usr/bin");
  const std::string command[] = {
      git, "-C", tree, "-c", "core.fsmonitor=", "ls-files", "-z", "--recurse-submodules"};
  const std::string listing = CaptureOutput(command).value_or("");
  std::set<std::string> tracked;
  for (const std::string_view name : absl::StrSplit(listing, '\0', absl::SkipEmpty())) {
    const std::string file = absl::StrCat(tree, "/", name);
    for (std::string_view at = file; at.size() > tree.size(); at = DirectoryName(at)) {
      if (paths.contains(std::string(at))) tracked.emplace(at);
    }
  }
  return tracked;
}

class Finder {
 public:
  explicit Finder(const RunRecord& run) : run_(run), trace_(run.trace), signs_(run.trace) {
    for (const Process& process : trace_.processes) {
      directories_.insert(process.directory);
      if (!IsWithin(process.program, trace_.tree)) AddInstallation(process.program);
    }
  }

  std::vector<Suspect> Find() && {
    for (const InputUse& use : trace_.inputs) Consider(use);
    std::set<std::string> paths;
    for (const auto& [path, place] : candidates_) paths.insert(path);
    for (const std::string& path : TrackedByGit(run_, paths)) {
      if (!IsCompiled(path) && !signs_.IsWrittenByScript(path)) candidates_.erase(path);
    }

    std::vector<Suspect> suspects;
    std::map<std::pair<Kind, std::string>, std::set<std::string>> groups;
    for (const auto& [path, place] : candidates_) {
      if (place.kind == Kind::kFolder) {
        suspects.push_back({.kind = Kind::kFolder, .folder = path});
      } else {
        groups[{place.kind, place.root == path ? "" : place.root}].insert(path);
      }
    }
    for (const auto& [group, files] : groups) {
      if (group.second.empty()) {
        std::ranges::move(GroupAlike(group.first, files), std::back_inserter(suspects));
      } else {
        suspects.push_back({group.first, files, group.second});
      }
    }
    std::erase_if(objects_, [&](const std::string& path) { return candidates_.contains(path); });
    if (!objects_.empty()) suspects.push_back({Kind::kObjects, objects_});
    // The trials of uncertain suspects are limited, so the likeliest go first.
    std::ranges::stable_partition(suspects, [&](const Suspect& suspect) {
      if (suspect.kind == Kind::kFolder) {
        return std::ranges::any_of(trace_.inputs, [&](const InputUse& use) {
          return use.opened && IsWithin(use.path, suspect.folder);
        });
      }
      return !suspect.folder.empty() || examined_.contains(*suspect.files.begin());
    });
    return suspects;
  }

 private:
  struct Place {
    Kind kind = Kind::kReused;
    // The top of the cache, hidden folder or temporary folder that holds the file, if any.
    std::string root;
  };

  // For a program PREFIX/bin/tool, notes PREFIX/lib, PREFIX/share and so on as installed.
  void AddInstallation(std::string_view program) {
    const std::string_view folder = DirectoryName(program);
    if (BaseName(folder) != "bin") return;
    for (const char* part : {"bin", "lib", "lib64", "libexec", "include", "share", "etc", "conf"})
      installed_.insert(absl::StrCat(DirectoryName(folder), "/", part));
  }

  bool IsEnvironment(std::string_view folder) {
    const auto [entry, is_new] = environments_.emplace(folder, false);
    // The last test finds version managers, such as pyenv and rbenv.
    if (is_new) {
      entry->second = Exists(folder, "pyvenv.cfg") || Exists(folder, "conda-meta") ||
                      (Exists(folder, "shims") && Exists(folder, "versions"));
    }
    return entry->second || installed_.contains(entry->first);
  }

  bool HasCacheTag(std::string_view folder) {
    const auto [entry, is_new] = tagged_.emplace(folder, false);
    if (is_new) entry->second = Exists(folder, "CACHEDIR.TAG");
    return entry->second;
  }

  // `~/.cache` holds the caches of many programs, and each of those is a suspect of its own.
  bool HoldsManyCaches(std::string_view folder) const {
    const auto chosen = run_.variables.find("XDG_CACHE_HOME");
    return BaseName(folder) == ".cache" || folder == "/var/cache" ||
           (chosen != run_.variables.end() && folder == chosen->second);
  }

  // Classifies a file by the folders on its path, below the folder that it shares with the tree.
  // Returns nothing for a file that belongs to an installation or an environment.
  std::optional<Place> Locate(const std::string& path) {
    std::optional<Place> place = Place{.root = std::string(TopOfTemporary(path, trace_))};
    bool is_hidden = false;
    bool is_installed = false;
    for (size_t end = CommonFolder(path, trace_.tree).size(); end < path.size();) {
      end = std::min(path.find('/', end + 1), path.size());
      const std::string_view part = std::string_view(path).substr(0, end);
      const bool in_cache = place && place->kind == Kind::kCache;
      if (end < path.size() && IsEnvironment(part)) {
        place.reset();
        is_installed = true;
      } else if (is_installed && (end == path.size() ||
                                  (IsNamedLikeCache(BaseName(part)) && IsPlainScript(path)))) {
        // A file such as linecache.py, or a module of a package such as cachetools, is no cache.
        continue;
      } else if (!in_cache && (HoldsManyCaches(part) || IsNamedLikeCache(BaseName(part)) ||
                               (place && HasCacheTag(part)))) {
        place = {Kind::kCache,
                 path.substr(0, HoldsManyCaches(part) ? path.find('/', end + 1) : end)};
      } else if (place && !in_cache && !is_hidden && BaseName(part).starts_with('.')) {
        is_hidden = true;
        place->root = part;
      }
    }
    if (place && place->kind == Kind::kReused && !is_hidden && IsWithin(path, trace_.tree))
      place->root.clear();
    return place;
  }

  bool IsPlainScript(const std::string& path) const {
    return IsScriptOrSettings(path) && !signs_.MayBeGenerated(path);
  }

  // Whether a script looked at the file only to decide what to do, as with `cmp -s a.c a.c.last` or
  // `[ "$(cat a.sum)" = ... ]`.
  bool IsUsedForDecision(const InputUse& use) const {
    const Process& process = trace_.processes[use.process];
    return process.name() == "cmp" || process.name() == "diff" ||
           (IsNamedLikeStamp(use.path) && !IsSourceOrLibrary(use.path) &&
            !IsScriptOrSettings(use.path));
  }

  // Whether the file is compiled code in the tree that the command used and did not make. A file
  // that the command line itself names is what the user wants to have processed.
  bool IsOlderObject(const std::string& path) const {
    const auto names_it = [&](const std::string& word) { return BaseName(word) == BaseName(path); };
    return IsWithin(path, trace_.tree) && !trace_.latest.contains(path) &&
           std::ranges::none_of(trace_.processes[0].arguments, names_it) && IsCompiled(path);
  }

  bool IsSurelyInput(const InputUse& use, const Place& place) const {
    const Process& process = trace_.processes[use.process];
    const bool in_tree = IsWithin(use.path, trace_.tree);
    const bool by_compiler = Unit(trace_, use.process).IsCompilation();
    // The source of a Python package may lie anywhere, as in a checkout under a temporary folder.
    if ((place.kind != Kind::kCache || place.root == use.path) && use.path.ends_with(".py") &&
        Exists(DirectoryName(use.path), "__init__.py") && IsPlainScript(use.path) &&
        !signs_.IsWrittenByScript(use.path))
      return true;
    if (place.kind == Kind::kCache) {
      // A project may have sources in a folder such as src/cache, or a file such as cache.c.
      const bool among_sources =
          in_tree && !absl::StrContains(place.root.substr(trace_.tree.size()), "/.");
      return by_compiler ? among_sources || IsSourceOrLibrary(use.path)
                         : among_sources && IsPlainScript(use.path);
    }
    if (IsScriptOf(process, use.path)) return true;
    if (signs_.IsWrittenByScript(use.path) || IsUsedForDecision(use)) return false;
    if (by_compiler) return true;
    if (!place.root.empty()) return !use.opened && !MayKeepResults(process);
    if (!IsShell(process)) return !MayKeepResults(process) || IsPlainScript(use.path);
    // A shell opens a file to redirect input from it, so that file is an input. It examines a file
    // either to run it, or for a test such as `[ -f a.o ]`, which may skip work.
    return use.opened || use.path.ends_with(".sh") ||
           (access(use.path.c_str(), X_OK) == 0 && !IsCompiled(use.path));
  }

  // A manifest that names a cache proves nothing, since the probe's hooks may not have loaded.
  bool IsInColdCache(std::string_view path) const {
    const std::vector<std::string_view> names = absl::StrSplit(path, '/');
    return run_.IsCacheEntry(std::string(path)) ||
           std::ranges::any_of(names, [&](std::string_view name) {
             return MatchesAny(run_.reports.cold_folders, name);
           });
  }

  void Consider(const InputUse& use) {
    const std::string& path = use.path;
    const auto version = trace_.latest.find(path);
    const bool rewritten = version != trace_.latest.end() && !use.opened &&
                           !trace_.files[version->second].continues_input;
    if (rewritten || candidates_.contains(path) || IsWithin(trace_.tree, path) ||
        IsKnownTool(trace_.processes[use.process]) || IsInColdCache(path) ||
        IsKnownState(path.substr(CommonFolder(path, trace_.tree).size()))) {
      return;
    }
    const std::optional<Place> place = Locate(path);
    if (!place) return;
    if (std::error_code error; std::filesystem::is_directory(path, error)) {
      const auto works_there = directories_.lower_bound(path);
      if (works_there == directories_.end() || !IsWithin(*works_there, path))
        candidates_[path] = {Kind::kFolder};
    } else if (!IsSurelyInput(use, *place)) {
      candidates_[path] = *place;
      if (!use.opened || IsNamedLikeStamp(path)) examined_.insert(path);
    } else if (IsOlderObject(path)) {
      objects_.insert(path);
    }
  }

  const RunRecord& run_;
  const RunTrace& trace_;
  const ScriptSigns signs_;
  std::set<std::string> directories_;
  std::set<std::string> installed_;
  std::map<std::string, bool> environments_;
  std::map<std::string, bool> tagged_;
  std::map<std::string, Place> candidates_;
  // The candidates that were only examined, as by stat, or are named like stamps.
  std::set<std::string> examined_;
  std::set<std::string> objects_;
};

}  // namespace

std::vector<Suspect> FindReusedFiles(const RunRecord& run) { return Finder(run).Find(); }

}  // namespace lockstep::engine::redo
