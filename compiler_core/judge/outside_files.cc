#include "compiler_core/judge/outside_files.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/probes/probe.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

namespace fs = std::filesystem;

// Whether "cache" is a word of the path or ends one, as in "jitcache" but not in "memcached".
bool HasCacheFolder(std::string_view path) {
  static const LazyRE2 kWord = {R"((?i)cache(?:s|dir)?(?:[^a-z]|$)|(?:^|[^a-z])cache)",
                                RE2::Latin1};
  return RE2::PartialMatch(path, *kWord) || IsInKnownCache(path);
}

// Whether a variable says where a cache is. CCACHE_BASEDIR does not, and people point
// XDG_CACHE_HOME at a scratch disk that holds their builds too.
bool NamesCacheFolder(std::string_view name, std::string_view value) {
  static const LazyRE2 kName = {"CACHE_?(?:DIR|DIRECTORY|FOLDER|HOME|PATH|ROOT)?$"};
  if (name == "XDG_CACHE_HOME")
    return HasCacheFolder(value) || absl::StrContainsIgnoreCase(BaseName(value), "xdg");
  return RE2::PartialMatch(name, *kName);
}

// Whether the file was installed under ~/.local. Programs also keep their own state in
// ~/.local/share, so a file there counts only if a build tool or `install` put it there.
bool IsInstalledLocally(const std::string& path, const RunTrace& trace) {
  static const LazyRE2 kFolders = {R"(/\.local/(?:s?bin|lib(?:64|exec)?|include)/)", RE2::Latin1};
  const auto version = trace.latest.find(path);
  if (RE2::PartialMatch(path, *kFolders)) return true;
  if (version == trace.latest.end() || !absl::StrContains(path, "/.local/share/")) return false;
  for (int at = trace.AuthorOf(version->second); at != kNoIndex; at = trace.node(at).parent) {
    const Process& process = trace.ProcessOf(at);
    if (process.IsBuildTool() || process.name() == "install" || process.name() == "cmake")
      return true;
  }
  return false;
}

// `below` is a file's path from some folder, and starts with a slash.
bool LooksLikeProduct(std::string_view below) {
  return !IsBookkeeping(below) && !below.ends_with(".lock") && !absl::StrContains(below, "/.") &&
         !HasCacheFolder(DirectoryName(below)) && !below.ends_with(".cache");
}

bool IsOutside(const std::string& path, const RunTrace& trace) {
  return path.starts_with('/') && !IsWithin(path, trace.tree);
}

// The places outside the tree to which links in the tree lead, including links that the run made.
std::set<std::string> LinkTargets(const RunRecord& run) {
  std::set<std::string> targets;
  const auto add = [&](const std::string& link, const fs::path& target) {
    std::error_code error;
    const std::string real = fs::weakly_canonical(DirectoryName(link) / target, error);
    const std::string_view name = std::string_view(link).substr(run.trace.tree.size());
    if (!error && IsOutside(real, run.trace) && !IsInKnownCache(name) && !IsBookkeeping(name))
      targets.insert(real);
  };
  std::error_code error;
  for (fs::recursive_directory_iterator entry(run.trace.tree,
                                              fs::directory_options::skip_permission_denied, error);
       !error && entry != end(entry); entry.increment(error)) {
    if (entry->path().filename() == ".git") entry.disable_recursion_pending();
    if (std::error_code gone; entry->is_symlink(gone))
      add(entry->path(), fs::read_symlink(entry->path(), gone));
  }
  for (const auto& [path, file] : run.files) {
    if (file.is_link && IsWithin(path, run.trace.tree)) add(path, ReadContent(file).value_or("."));
  }
  return targets;
}

}  // namespace

std::string_view CommonFolder(std::string_view first, std::string_view second) {
  while (first.size() > 1 && !IsWithin(second, first)) first = DirectoryName(first);
  return first.size() > 1 ? first : "";
}

std::string_view TopOfTemporary(std::string_view path, const RunTrace& trace) {
  size_t start = 0;
  for (const std::string_view folder :
       {std::string_view(trace.temporary_folder), {"/tmp"}, {"/var/tmp"}, {"/dev/shm"}}) {
    if (!folder.empty() && IsWithin(path, folder)) start = std::max(start, folder.size());
  }
  if (start == 0) return "";
  start = std::max(start, CommonFolder(path, trace.tree).size());
  return path.substr(0, path.find('/', start + 1));
}

void OutsideFiles::Learn(std::span<const Run> runs) {
  std::map<std::string_view, std::set<const RunRecord*>> writers;
  for (const Run& run : runs) {
    for (const auto& [path, file] : run->files) {
      if (run->succeeded() && IsOutside(path, run->trace))
        writers[TopOfTemporary(path, run->trace)].insert(run.get());
    }
  }
  const size_t successes = std::ranges::count_if(runs, &RunRecord::succeeded);
  // With equal random numbers, every run picks the same temporary names.
  const bool names_vary = std::ranges::any_of(runs, [&](const Run& run) {
    const uint64_t random = run->conditions[Dimension::kRandom];
    return random != runs[0]->conditions[Dimension::kRandom] || random == kSystemValue;
  });
  steady_temporaries_.clear();
  for (const auto& [top, having] : writers) {
    if (having.size() == successes && (names_vary || !IsNamedLikeTemporary(BaseName(top))))
      steady_temporaries_.emplace(top);
  }
  for (const Run& run : runs) {
    for (const auto& [name, value] : run->variables) {
      if (NamesCacheFolder(name, value) && !IsWithin(run->trace.tree, value) &&
          !IsWithin(run->trace.temporary_folder, value))
        cache_folders_.insert(value);
    }
    LearnChosenFolders(*run);
  }
}

void OutsideFiles::LearnChosenFolders(const RunRecord& run) {
  const RunTrace& trace = run.trace;
  const bool leaves_some_out = std::ranges::any_of(run.files, [&](const auto& entry) {
    return IsOutside(entry.first, trace) && !IsBookkeeping(entry.first) &&
           !IsOutput(entry.first, trace);
  });
  if (!leaves_some_out || trace.processes.empty()) return;
  // Reading the whole tree takes time, so it is done once, and only if it can matter.
  if (!std::exchange(has_read_links_, true)) chosen_folders_.merge(LinkTargets(run));

  for (const std::string& argument : trace.processes[0].arguments) {
    for (const std::string_view word :
         absl::StrSplit(argument, absl::ByAnyChar(" \t\n=;&|<>'\""))) {
      const size_t start = word.starts_with('-') ? word.find('/') : 0;
      if (start != std::string_view::npos && absl::StrContains(word, '/'))
        chosen_folders_.insert(AbsolutePath(word.substr(start), trace.processes[0].directory));
    }
  }
  for (const Process& process : trace.processes) {
    const std::string_view own = std::string_view(process.directory)
                                     .substr(CommonFolder(process.directory, trace.tree).size());
    // Run-time compilers start build tools too, in their caches and in temporary folders.
    if (process.parent != kNoIndex && trace.processes[process.parent].IsBuildTool() &&
        !HasCacheFolder(own) && TopOfTemporary(process.directory, trace).empty()) {
      chosen_folders_.insert(process.directory);
    }
  }
}

bool OutsideFiles::IsOutput(const std::string& path, const RunTrace& trace) const {
  const std::string_view whole = path;
  const std::string_view temporary = TopOfTemporary(whole, trace);
  const size_t shared = CommonFolder(whole, trace.tree).size();
  const size_t top = IsInstalledLocally(path, trace)
                         ? std::max(shared, whole.find("/.local/") + std::strlen("/.local"))
                         : shared;
  if (LooksLikeProduct(whole.substr(top)) && !LiesInAny(path, cache_folders_) &&
      (temporary.empty() || steady_temporaries_.contains(std::string(temporary)))) {
    return true;
  }
  // Look for a chosen folder above the file. The search stops below the temporary folder itself,
  // since an argument "/tmp" must not make outputs of all that lands there.
  for (std::string_view place = whole;
       place.size() > shared && place.size() > 1 && place.size() >= temporary.size();
       place = DirectoryName(place)) {
    if (chosen_folders_.contains(std::string(place)) && !IsBookkeeping(BaseName(whole)) &&
        LooksLikeProduct(whole.substr(place.size()))) {
      return true;
    }
  }
  return false;
}

}  // namespace lockstep::engine
