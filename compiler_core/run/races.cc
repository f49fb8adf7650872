#include "compiler_core/run/races.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "compiler_core/run/declared_order.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

using Lifetime = JobActivity::Lifetime;
using Touch = JobActivity::Touch;
using Touches = std::vector<const Touch*>;

// How many pipes are followed from a shared one, to see whether its content reaches a file.
constexpr int kLongestPipeline = 8;
constexpr uintmax_t kLargestScript = 1 << 20;
constexpr std::streamsize kTextSample = 512;

bool IsPipe(std::string_view path) { return path.starts_with("pipe:"); }

bool Changes(const Touch* touch) { return touch->changes(); }

// Whether the file is text, and long enough to hold the messages of several jobs.
bool CouldHoldMessages(const WrittenFile& file) {
  std::string start(kTextSample, '\0');
  start.resize(
      std::ifstream(file.location, std::ios::binary).read(start.data(), kTextSample).gcount());
  return !file.is_link && !absl::StrContains(start, '\0') &&
         (std::ranges::count(start, '\n') > 1 || std::ranges::count(start, ' ') > 2 ||
          std::ssize(start) == kTextSample);
}

std::filesystem::file_time_type TimeOf(const WrittenFile& file) {
  std::error_code error;
  return std::filesystem::last_write_time(file.location, error);
}

// Whether the script of a shell, or of the shell that it is a fork of, has `wait -n`.
bool WaitsForAnyJob(const RunTrace& trace, int shell) {
  static constexpr LazyRE2 kWaitForAny = {R"(\bwait\s+(?:-p\s*\w+\s+)?-[a-z]*n)", RE2::Latin1};
  while (trace.processes[shell].forked && trace.processes[shell].parent != kNoIndex)
    shell = trace.processes[shell].parent;
  std::vector<std::string> texts = trace.processes[shell].arguments;
  for (const InputUse& input : trace.inputs) {
    std::error_code error;
    if (input.process == shell && input.opened &&
        std::filesystem::file_size(input.path, error) < kLargestScript)
      texts.push_back(ReadFile(input.path).value_or(""));
  }
  return std::ranges::any_of(
      texts, [](const std::string& text) { return RE2::PartialMatch(text, *kWaitForAny); });
}

class RaceFinder {
 public:
  RaceFinder(const RunRecord& run, const std::function<bool(const std::string&)>& is_bookkeeping)
      : run_(run),
        trace_(run.trace),
        activity_(trace_.activity),
        is_bookkeeping_(is_bookkeeping),
        declared_(run) {}

  Races Find() && {
    for (const Touch& touch : activity_.touches) {
      by_path_[touch.path].push_back(&touch);
      by_name_[BaseName(touch.path)].push_back(&touch);
      by_process_[touch.process].push_back(&touch);
      if (touch.kind == Touch::Kind::kList) listings_[touch.path].push_back(&touch);
    }
    for (int parent = 0; parent < std::ssize(trace_.processes); ++parent) FindOverlaps(parent);
    if (parallel_parents_.empty()) return {};
    for (const int parent : parallel_parents_) FindOrderOfEnding(parent);
    for (const auto& [path, touches] : by_path_) {
      FindSharedStream(touches);
      FindCreationOrder(path, touches);
      if (!Matters(path) || std::ranges::none_of(touches, Changes)) continue;
      FindSharedFile(touches);
      for (const Touch* change : touches) {
        if (!Changes(change) || !IsInParallelJob(change->process)) continue;
        FindLookups(*change);
        FindListings(*change);
      }
      FindMissingFolder(**std::ranges::find_if(touches, Changes));
    }
    for (const UncontrolledCall& call : trace_.uncontrolled_calls) {
      for (int job = call.caller; ParentOf(job) != kNoIndex; job = ParentOf(job)) {
        if (const auto other = overlapped_.find(job); other != overlapped_.end())
          Add({Race::Kind::kUnseen, call.program, "", ParentOf(job), {job, other->second}});
      }
    }
    return std::move(found_);
  }

 private:
  // How two processes are related, below a parent that runs jobs in parallel.
  struct Relation {
    int parent;
    std::array<int, 2> jobs;
    bool overlap;
    // For each job: it ended before the other began, but the schedule does not show that it had to.
    std::array<bool, 2> unproven;
  };

  int ParentOf(int process) const { return trace_.processes[process].parent; }

  const Touches& TouchesOf(int process) { return by_process_[process]; }

  std::span<const Touch* const> TouchesAt(std::string_view path) const {
    const auto found = by_path_.find(path);
    return found != by_path_.end() ? std::span(found->second) : std::span<const Touch* const>();
  }

  // The later stages of a pipeline run beside the first by design, and are no parallel jobs.
  std::set<int> LaterStages(const Process& parent) {
    std::set<int> stages;
    for (const int child : parent.children) {
      for (const Touch* touch : TouchesOf(child)) {
        const auto [first, last] = activity_.pipe_readers.equal_range(touch->path);
        for (auto reader = first; reader != last; ++reader) stages.insert(reader->second);
      }
    }
    return stages;
  }

  void FindOverlaps(int parent) {
    if (trace_.processes[parent].children.size() < 2) return;
    const std::set<int> stages = LaterStages(trace_.processes[parent]);
    std::multimap<int64_t, int> by_start;
    for (const int child : trace_.processes[parent].children) {
      if (activity_.lifetimes.contains(child) && !stages.contains(child))
        by_start.emplace(activity_.lifetimes.at(child).spawned, child);
    }
    // Of the jobs so far, the one that was reaped last.
    int longest = kNoIndex;
    for (const auto& [spawned, child] : by_start) {
      const int64_t reaped = activity_.lifetimes.at(child).reaped;
      const int64_t latest = longest != kNoIndex ? activity_.lifetimes.at(longest).reaped : 0;
      if (latest > spawned) {
        parallel_parents_.insert(parent);
        overlapped_.insert({{child, longest}, {longest, child}});
        outlived_.insert(reaped < latest ? child : longest);
        const int64_t end = std::min(reaped, latest);
        if (activity_.job_runners.contains(parent))
          found_.overlap_seconds +=
              static_cast<double>(end != Lifetime::kNever ? end - spawned : 1) / 1e9;
      }
      if (reaped > latest) longest = child;
    }
  }

  bool IsInParallelJob(int process) const {
    for (int above = ParentOf(process); above != kNoIndex; above = ParentOf(above)) {
      if (parallel_parents_.contains(above)) return true;
    }
    return false;
  }

  std::optional<Relation> Relate(int first, int second) const {
    // A parent's index is lower than its child's.
    std::array jobs = {kNoIndex, kNoIndex};
    while (first != second) {
      if (first > second) {
        jobs[0] = std::exchange(first, ParentOf(first));
      } else {
        jobs[1] = std::exchange(second, ParentOf(second));
      }
    }
    const auto has_lifetime = [&](int job) { return activity_.lifetimes.contains(job); };
    if (!parallel_parents_.contains(first) || !std::ranges::all_of(jobs, has_lifetime))
      return std::nullopt;
    const Lifetime& one = activity_.lifetimes.at(jobs[0]);
    const Lifetime& other = activity_.lifetimes.at(jobs[1]);
    const auto is_unproven = [&](int job, const Lifetime& own, const Lifetime& later) {
      return own.reaped <= later.spawned && (outlived_.contains(job) || !own.awaited);
    };
    return Relation{first,
                    jobs,
                    one.spawned < other.reaped && other.spawned < one.reaped,
                    {is_unproven(jobs[0], one, other), is_unproven(jobs[1], other, one)}};
  }

  void Add(Race race) {
    const bool is_free = activity_.job_runners.contains(race.parent);
    if (added_.emplace(race.kind, is_free, race.path).second)
      found_.races.push_back(std::move(race));
  }

  // Adds a race if the processes' jobs allow one. The first changed the file, and the second used
  // it.
  void Add(int changer, int user, const std::string& path, std::string_view folder = "") {
    const std::optional<Relation> relation = Relate(changer, user);
    if (!relation) return;
    Race race{Race::Kind::kOverFile, path, std::string(folder), relation->parent, relation->jobs};
    if (!relation->overlap) {
      race.kind = relation->unproven[0] ? Race::Kind::kUnprovenChange : Race::Kind::kUnprovenUse;
      std::array order = relation->jobs;
      if (!relation->unproven[0]) std::ranges::reverse(order);
      if (relation->unproven == std::array{false, false} || declared_.Holds(order, path)) return;
    }
    Add(std::move(race));
  }

  // Whether the file's content can reach an output. A log can, if some process reads it.
  bool Matters(std::string_view path) const {
    if (!path.starts_with('/')) return false;
    return !is_bookkeeping_(std::string(path)) ||
           (path.ends_with(".log") &&
            std::ranges::count(TouchesAt(path), Touch::Kind::kRead, &Touch::kind) != 0);
  }

  // Whether what is written to an open file or pipe can reach an output. A pipe that is no job's
  // standard input is read by the process that made it, and `captured_matters` decides.
  bool StreamMatters(const std::string& path, bool captured_matters, int depth = 0) {
    if (!IsPipe(path)) {
      const auto version = trace_.latest.find(path);
      if (version == trace_.latest.end()) return false;
      const std::optional<ContentDigest>& digest = trace_.files[version->second].digest;
      return (!digest || digest->size != 0) && (path == "-" || Matters(path));
    }
    const auto [first, last] = activity_.pipe_readers.equal_range(path);
    if (first == last || depth == kLongestPipeline) return captured_matters;
    return std::any_of(first, last, [&](const auto& reader) {
      return std::ranges::any_of(trace_.Family(reader.second), [&](int process) {
        return std::ranges::any_of(TouchesOf(process), [&](const Touch* touch) {
          if (touch->kind != Touch::Kind::kHold) return Changes(touch) && Matters(touch->path);
          return touch->path != path && StreamMatters(touch->path, captured_matters, depth + 1);
        });
      });
    });
  }

  void FindSharedStream(const Touches& touches) {
    std::map<int, std::vector<int>> holders;
    for (const Touch* touch : touches) {
      // A job that opened the file itself can be held back as it does so.
      const auto opened_it = [&](const Touch* other) {
        return other->kind == Touch::Kind::kChange && other->path == touch->path;
      };
      if (touch->kind == Touch::Kind::kHold && overlapped_.contains(touch->process) &&
          std::ranges::none_of(TouchesOf(touch->process), opened_it))
        holders[ParentOf(touch->process)].push_back(touch->process);
    }
    for (const auto& [parent, jobs] : holders) {
      for (size_t i = 1; i < jobs.size(); ++i) {
        const std::optional<Relation> relation = Relate(jobs[i - 1], jobs[i]);
        if (!relation || !relation->overlap) continue;
        // What a program captures from a build tool is a log. make's jobserver is such a pipe too.
        if (StreamMatters(touches[0]->path, !trace_.processes[parent].IsBuildTool()))
          Add({Race::Kind::kOverStream, touches[0]->path, "", parent, relation->jobs});
        break;
      }
    }
  }

  // Compares each use with the last change, and each change with the reads since the last.
  void FindSharedFile(const Touches& touches) {
    const Touch* change = nullptr;
    Touches reads;
    for (const Touch* touch : touches) {
      const bool is_read = touch->kind == Touch::Kind::kRead;
      if (!is_read && !Changes(touch)) continue;
      if (change != nullptr) Add(change->process, touch->process, touch->path);
      if (is_read) {
        reads.push_back(touch);
        continue;
      }
      for (const Touch* read : std::exchange(reads, {}))
        Add(touch->process, read->process, touch->path);
      change = touch;
    }
  }

  // Lookups are known only by the end of their path. One with just the same name is taken to be of
  // another file if its job is known to have touched another of that name.
  void FindLookups(const Touch& change) {
    if (IsSharedFolder(change)) return;
    const std::string_view name = BaseName(change.path);
    const std::span<const int> in_same_folder =
        LookupsOf(absl::StrCat(BaseName(DirectoryName(change.path)), "/", name));
    for (const int process : LookupsOf(name)) {
      const std::optional<Relation> relation = Relate(change.process, process);
      const auto is_namesake = [&](const Touch* other) {
        return other->path != change.path && trace_.Descends(other->process, relation->jobs[1]);
      };
      if (relation && (std::ranges::count(in_same_folder, process) != 0 ||
                       std::ranges::none_of(by_name_.at(name), is_namesake)))
        Add(change.process, process, change.path);
    }
  }

  std::span<const int> LookupsOf(std::string_view name) const {
    const auto found = activity_.lookups.find(name);
    return found != activity_.lookups.end() ? std::span(found->second) : std::span<const int>();
  }

  // Whether the touch made a folder that several processes asked for, as `mkdir -p` in each rule
  // does. Which of them makes it does not matter.
  bool IsSharedFolder(const Touch& change) const {
    const auto inside = by_path_.lower_bound(change.path + "/");
    return change.kind == Touch::Kind::kCreate && LookupsOf(BaseName(change.path)).size() > 1 &&
           ((inside != by_path_.end() && IsWithin(inside->first, change.path)) ||
            std::ranges::count(trace_.processes[change.process].arguments, "-p") != 0);
  }

  void FindListings(const Touch& change) {
    if (trace_.Masked(change.path) != change.path) return;
    const std::string_view folder = DirectoryName(change.path);
    const std::string name(BaseName(change.path));
    for (const Touch* listing : listings_[folder]) {
      if (fnmatch(listing->pattern.c_str(), name.c_str(), 0) == 0 ||
          (listing->pattern == "*.py" && IsPythonPackage(change.path)))
        Add(change.process, listing->process, change.path, folder);
    }
  }

  // Whether the run wrote a module directly into the folder.
  bool IsPythonPackage(const std::string& folder) const {
    // '0' is the character after '/', so this range holds all paths below the folder.
    return std::any_of(by_path_.lower_bound(folder + "/"), by_path_.lower_bound(folder + "0"),
                       [&](const auto& entry) {
                         return entry.first.ends_with(".py") &&
                                DirectoryName(entry.first) == folder;
                       });
  }

  // A job needs the folder of a file that it writes, unless it asks for that folder itself.
  void FindMissingFolder(const Touch& change) {
    const std::string_view folder = DirectoryName(change.path);
    for (const Touch* making : TouchesAt(folder)) {
      const std::optional<Relation> relation = making->kind == Touch::Kind::kCreate
                                                   ? Relate(making->process, change.process)
                                                   : std::nullopt;
      const auto is_own = [&](int process) { return trace_.Descends(process, relation->jobs[1]); };
      if (!relation ||
          (IsSharedFolder(*making) && std::ranges::any_of(LookupsOf(BaseName(folder)), is_own)))
        continue;
      Add(making->process, change.process, relation->overlap ? change.path : making->path, folder);
    }
  }

  void FindCreationOrder(std::string_view folder, const Touches& touches) {
    if (std::ranges::count(touches, Touch::Kind::kListByCreation, &Touch::kind) == 0) return;
    const Touch* last = nullptr;
    for (const Touch& touch : activity_.touches) {
      if (!Changes(&touch) || DirectoryName(touch.path) != folder || !Matters(touch.path) ||
          trace_.Masked(touch.path) != touch.path)
        continue;
      const std::optional<Relation> relation =
          last != nullptr ? Relate(last->process, touch.process) : std::nullopt;
      for (const Touch* each : {last, &touch}) {
        if (relation && relation->overlap) Add(last->process, touch.process, each->path, folder);
      }
      last = &touch;
    }
  }

  // Some parents pass on the order in which their jobs end: ninja and `make -O` print each job's
  // output then, and a shell's `wait -n` returns.
  void FindOrderOfEnding(int parent) {
    const Process& process = trace_.processes[parent];
    const auto job = std::ranges::find_if(process.children,
                                          [&](int child) { return overlapped_.contains(child); });
    const auto add = [&](const std::string& path) {
      Add({Race::Kind::kOverStream, path, "", parent, {*job, overlapped_.at(*job)}});
    };
    if (process.IsBuildTool()) {
      for (const Touch* touch : TouchesOf(parent)) {
        if (touch->kind == Touch::Kind::kHold &&
            StreamMatters(touch->path, IsCapturedForOutput(parent, *touch)))
          add(touch->path);
      }
    } else if (activity_.job_runners.contains(parent) && WaitsForAnyJob(trace_, parent)) {
      add("");
    }
  }

  // Whether the pipe is the standard output of a build tool, and the program that reads it may put
  // the text into an output. A shell's $(...) counts, and any other program if it later writes a
  // text file. A Python compiler keeps its build's output only for error messages.
  bool IsCapturedForOutput(int process, const Touch& hold) {
    const uint64_t output = trace_.processes[process].output;
    if (hold.path != absl::StrCat("pipe:[", output, "]")) return false;
    while (process != kNoIndex &&
           (trace_.processes[process].forked || trace_.processes[process].output == output))
      process = ParentOf(process);
    if (process == kNoIndex || std::ranges::count(trace_.compiles, process, &Node::parent) != 0)
      return false;
    if (trace_.processes[process].name().ends_with("sh")) return true;
    // The file may have been opened before the build, so its time has to tell.
    const std::vector<const WrittenFile*> products = FilesChangedBy(trace_.Family(hold.process));
    return std::ranges::any_of(FilesChangedBy({process}), [&](const WrittenFile* file) {
      return (products.empty() || TimeOf(*file) >= TimeOf(*products[0])) &&
             CouldHoldMessages(*file);
    });
  }

  std::vector<const WrittenFile*> FilesChangedBy(const std::vector<int>& processes) {
    std::vector<const WrittenFile*> files;
    for (const int process : processes) {
      for (const Touch* touch : TouchesOf(process)) {
        const auto file = run_.files.find(touch->path);
        if (Changes(touch) && file != run_.files.end() && Matters(touch->path))
          files.push_back(&file->second);
      }
    }
    return files;
  }

  const RunRecord& run_;
  const RunTrace& trace_;
  const JobActivity& activity_;
  const std::function<bool(const std::string&)>& is_bookkeeping_;
  DeclaredOrder declared_;
  std::map<std::string_view, Touches> by_path_;
  std::map<std::string_view, Touches> by_name_;
  std::map<std::string_view, Touches> listings_;
  std::map<int, Touches> by_process_;
  // The processes that have overlapping children.
  std::set<int> parallel_parents_;
  // Maps each such child to one that it overlaps.
  std::map<int, int> overlapped_;
  // The jobs that ended while a sibling was still running.
  std::set<int> outlived_;
  std::set<std::tuple<Race::Kind, bool, std::string>> added_;
  Races found_;
};

}  // namespace

Races FindRaces(const RunRecord& run,
                const std::function<bool(const std::string&)>& is_bookkeeping) {
  if (run.trace.activity.lifetimes.size() < 2) return {};
  return RaceFinder(run, is_bookkeeping).Find();
}

}  // namespace lockstep::engine
