#include "compiler_core/redo/cold_start.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/judge/run_gaps.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/run/build_rules.h"
#include "re2/re2.h"

namespace lockstep::engine::redo {
namespace {

namespace fs = std::filesystem;
using Kind = Suspect::Kind;
using Paths = std::set<std::string>;

// For each Suspect::Kind, the limit on trials that end without hiding anything. Successful trials
// are not counted.
constexpr std::array kMostFruitlessTrials = {12, 6, 16, 6, 3, 3};

// Whether the trial wrote the file again. An empty file only counts if the original is empty too,
// since a recipe such as `touch $@` recreates a file without its content.
bool WasRemade(const RunRecord& trial, const std::string& path) {
  std::optional<ContentDigest> content;
  if (const auto file = trial.files.find(path); file != trial.files.end()) {
    content = file->second.digest;
  } else if (const auto deleted = trial.trace.latest.find(path);
             deleted != trial.trace.latest.end()) {
    content = trial.trace.files[deleted->second].digest;
  }
  std::error_code error;
  return content && (content->size != 0 || fs::is_empty(path, error));
}

auto FilesIn(const RunRecord& run, const std::string& folder) {
  // '0' is the character after '/', so this range holds all paths below the folder.
  return std::ranges::subrange(run.files.lower_bound(folder + "/"),
                               run.files.lower_bound(folder + "0")) |
         std::views::keys;
}

bool IsArchive(const std::string& path) {
  static const LazyRE2 kEndings = {R"(\.(?:tar|t?gz|t?xz|t?bz2|zst|zip|7z)$)", RE2::Latin1};
  return RE2::PartialMatch(path, *kEndings);
}

size_t CountFailedTests(const RunRecord& run) {
  return std::ranges::count(run.reports.tests | std::views::values, TestOutcome::kFailed);
}

class Searcher {
 public:
  Searcher(const ColdSearch& search, Run first, bool agree)
      : search_(search), start_{search.request.hidden}, run_(std::move(first)), agree_(agree) {}

  absl::StatusOr<ColdStart> Search() && {
    AddSuspects();
    while (!queue_.empty()) {
      Suspect suspect = std::move(queue_.extract(queue_.begin()).mapped());
      std::erase_if(suspect.files, [&](const std::string& file) { return IsSettled(file); });
      if (suspect.kind == Kind::kFolder ? !HoldsOlderWork(suspect.folder) : suspect.files.empty())
        continue;
      if (suspect.kind != Kind::kTargets) {
        RETURN_IF_ERROR(CompareRuns());
        if (!*agree_) continue;
      }
      RETURN_IF_ERROR(Try(suspect));
    }
    RETURN_IF_ERROR(CompareRuns());
    Report();
    return std::move(start_);
  }

 private:
  absl::Status CompareRuns() {
    if (!agree_) {
      ASSIGN_OR_RETURN(agree_, search_.restart(start_.hidden, run_));
    }
    return absl::OkStatus();
  }

  bool IsSettled(const std::string& path) const { return LiesInAny(path, start_.hidden); }

  void AddSuspects() {
    for (Suspect& suspect : search_.find_suspects(*run_)) {
      std::erase_if(suspect.files, [&](const std::string& file) {
        return !seen_.emplace(file, suspect.kind).second;
      });
      if (suspect.kind != Kind::kFolder || seen_.emplace(suspect.folder, suspect.kind).second)
        queue_.emplace(suspect.kind, std::move(suspect));
    }
  }

  // Whether the folder has a file that the latest run did not write, and that is not hidden yet.
  bool HoldsOlderWork(const std::string& folder) const {
    if (IsSettled(folder) || IsWithin(search_.request.job->directory, folder)) return false;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error); !error && entry != end(entry);
         entry.increment(error)) {
      if (std::error_code gone; entry->is_regular_file(gone) && !IsSettled(entry->path()) &&
                                !run_->trace.latest.contains(entry->path()))
        return true;
    }
    return false;
  }

  absl::Status Try(const Suspect& suspect) {
    const Paths paths = suspect.Hidden();
    const bool can_hide = std::ranges::all_of(paths, search_.can_hide);
    if (!can_hide && std::ranges::any_of(suspect.files, search_.can_hide)) {
      Paths private_files;
      std::ranges::copy_if(suspect.files, std::inserter(private_files, private_files.end()),
                           search_.can_hide);
      Enqueue(suspect.Divide(private_files));
      return absl::OkStatus();
    }
    int& fruitless = fruitless_[static_cast<size_t>(suspect.kind)];
    if (search_.allowed_gaps.contains(GapKindOf(suspect.kind))) return Leave(suspect, "");
    if (!can_hide) return Leave(suspect, "lie outside the private view");
    if (!search_.has_time()) return Leave(suspect, "did not fit the budget");
    if (fruitless >= kMostFruitlessTrials[static_cast<size_t>(suspect.kind)])
      return Leave(suspect, "are too many to try one by one");

    RunRequest request = search_.request;
    request.hidden = start_.hidden;
    request.hidden.insert(paths.begin(), paths.end());
    const Paths earlier_calls = OutsideCalls(run_->trace);
    request.offline = earlier_calls.empty();
    search_.before_trial();
    ASSIGN_OR_RETURN(const std::vector<Run> runs, search_.runner.RunAll({&request, 1}));
    const RunRecord& trial = *runs[0];
    const bool downloaded = !std::ranges::includes(earlier_calls, OutsideCalls(trial.trace));
    const bool worked =
        trial.succeeded() && !downloaded && CountFailedTests(trial) <= CountFailedTests(*run_);
    Paths remade;
    for (const std::string& file : suspect.files) {
      if (WasRemade(trial, file) || (!suspect.folder.empty() && WasReplaced(trial, file)))
        remade.insert(file);
    }
    if (worked && IsRedone(suspect, remade, trial)) {
      redone_[suspect.kind].insert(paths.begin(), paths.end());
      start_.hidden = std::move(request.hidden);
      run_ = runs[0];
      agree_.reset();
      AddSuspects();
      return absl::OkStatus();
    }

    ++fruitless;
    // A build that goes on without a target and does not make it has no real rule for that file.
    if (worked && remade.empty() && suspect.kind == Kind::kTargets) return absl::OkStatus();
    std::vector<Suspect> parts = suspect.Divide(remade);
    for (Suspect& part : parts) part.is_doubtful = remade.empty();
    Enqueue(parts);
    if (suspect.kind == Kind::kConfiguration) return Leave(suspect, "cannot be made again here");
    if (!parts.empty() || suspect.kind != Kind::kTargets) return absl::OkStatus();
    if (downloaded) {
      // An archive that a rule fetches is an input. Any other target may be compiled as well.
      if (std::ranges::all_of(suspect.files, IsArchive)) return absl::OkStatus();
      return Leave(suspect, "cannot be built again without the network");
    }
    const std::string message = trial.Message();
    return Leave(suspect,
                 absl::StrCat("could not be built again: ",
                              message.substr(0, std::min<size_t>(message.find('\n'), 200))));
  }

  // Whether the trial wrote a new file with the same extension beside `entry`. A cache may give its
  // entries another name each time, such as one with the date.
  bool WasReplaced(const RunRecord& trial, const fs::path& entry) const {
    return std::ranges::any_of(FilesIn(trial, entry.parent_path()), [&](const fs::path& other) {
      std::error_code error;
      return other.parent_path() == entry.parent_path() && other.extension() == entry.extension() &&
             !run_->files.contains(other) && !fs::exists(other, error);
    });
  }

  bool IsRedone(const Suspect& suspect, const Paths& remade, const RunRecord& trial) const {
    if (suspect.kind == Kind::kFolder) {
      return std::ranges::any_of(FilesIn(trial, suspect.folder), [&](const std::string& file) {
        std::error_code error;
        return !run_->trace.latest.contains(file) && fs::exists(file, error);
      });
    }
    // A CACHEDIR.TAG declares that everything in the folder can be made again, under whatever
    // names.
    std::error_code error;
    return remade.size() == suspect.files.size() ||
           (!remade.empty() && !suspect.folder.empty() &&
            fs::exists(suspect.folder + "/CACHEDIR.TAG", error));
  }

  void Enqueue(const std::vector<Suspect>& suspects) {
    for (const Suspect& suspect : suspects) queue_.emplace(suspect.kind, suspect);
  }

  static Gap::Kind GapKindOf(Kind kind) {
    return kind == Kind::kCache || kind == Kind::kReused ? Gap::WARM_CACHE : Gap::NOT_REBUILT;
  }

  // Gives up on a suspect, which stays visible to the runs, and notes it for a gap. `why` completes
  // a sentence that starts with "they". It is empty if the user allowed this kind of gap.
  absl::Status Leave(const Suspect& suspect, const std::string& why) {
    const Kind kind =
        suspect.kind == Kind::kCache && suspect.is_doubtful ? Kind::kReused : suspect.kind;
    if (kind == Kind::kTargets || kind == Kind::kCache || !why.empty())
      left_[{kind, why}].merge(suspect.Hidden());
    return absl::OkStatus();
  }

  std::string Show(const Paths& paths) const {
    Paths shown;
    for (const std::string& path : paths) {
      const std::string name = ShownPath(run_->trace, path, search_.request.job->directory);
      const bool is_configuration = IsNinjaManifest(path) || path.ends_with("/cmake.check_cache");
      shown.insert(absl::StrCat(BaseName(name) == ".ninja_log" ? "the targets in "
                                : is_configuration             ? "the configuration behind "
                                                               : "",
                                name));
    }
    return SomeOf(shown);
  }

  void Report() {
    for (const auto& [kind, paths] : redone_) {
      start_.notes.push_back(
          absl::StrCat(GapKindOf(kind) == Gap::NOT_REBUILT
                           ? "up to date, and so built again in every run: "
                           : "left by an earlier run, and so made again in every run: ",
                       Show(paths)));
    }
    for (const auto& [key, paths] : left_) {
      const auto& [kind, why] = key;
      const std::string reason = why.empty() ? "" : absl::StrCat("; they ", why);
      if (kind == Kind::kTargets) {
        start_.gaps.push_back(
            HidingGap(Gap::NOT_REBUILT,
                      absl::StrCat("up-to-date targets were not compared: ", Show(paths), reason),
                      "start from a clean build, with all the tools that its rules need"));
      } else if (kind == Kind::kCache) {
        start_.gaps.push_back(HidingGap(
            Gap::WARM_CACHE,
            absl::StrCat("files in a cache may have spared the work: ", Show(paths), reason),
            "empty the cache"));
      } else if (kind == Kind::kConfiguration) {
        start_.gaps.push_back(HarmlessGap(
            Gap::NOT_REBUILT, absl::StrCat("files were taken for inputs: ", Show(paths), reason)));
      } else {
        start_.gaps.push_back(HarmlessGap(
            GapKindOf(kind),
            absl::StrCat("older files were assumed to be inputs, and not caches, without a trial: ",
                         Show(paths), reason)));
      }
    }
  }

  const ColdSearch& search_;
  ColdStart start_;
  // The latest run from which exactly `start_.hidden` was hidden.
  Run run_;
  // Whether runs with those files hidden agree. Empty until they have been compared.
  std::optional<bool> agree_;
  // Ordered by kind, and within a kind by when the suspects were found.
  std::multimap<Kind, Suspect> queue_;
  std::set<std::pair<std::string, Kind>> seen_;
  std::array<int, kMostFruitlessTrials.size()> fruitless_ = {};
  std::map<Kind, Paths> redone_;
  std::map<std::pair<Kind, std::string>, Paths> left_;
};

}  // namespace

absl::StatusOr<ColdStart> FindColdStart(const ColdSearch& search, Run first, bool agree) {
  return Searcher(search, std::move(first), agree).Search();
}

}  // namespace lockstep::engine::redo
