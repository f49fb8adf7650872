#include "compiler_core/judge/outside_files.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/probes/probe.h"

namespace lockstep::engine {
namespace {

namespace fs = std::filesystem;

// `below` is a file's path from some folder, and starts with a slash.
bool LooksLikeProduct(std::string_view below) {
  return !IsBookkeeping(below) && !below.ends_with(".lock") && !absl::StrContains(below, "/.") &&
         !IsNamedLikeCache(DirectoryName(below)) && !below.ends_with(".cache");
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
  steady_temporaries_.clear();
  for (const auto& [top, having] : writers) {
    if (having.size() == successes && !IsNamedLikeTemporary(BaseName(top)))
      steady_temporaries_.emplace(top);
  }
  for (const Run& run : runs) LearnChosenFolders(*run);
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
    if (process.parent != kNoIndex && IsBuildTool(trace.processes[process.parent]) &&
        !IsNamedLikeCache(own) && TopOfTemporary(process.directory, trace).empty()) {
      chosen_folders_.insert(process.directory);
    }
  }
}

bool OutsideFiles::IsOutput(const std::string& path, const RunTrace& trace) const {
  const std::string_view whole = path;
  const std::string_view temporary = TopOfTemporary(whole, trace);
  const size_t shared = CommonFolder(whole, trace.tree).size();
  if (LooksLikeProduct(whole.substr(shared)) &&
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
