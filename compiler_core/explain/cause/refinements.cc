#include "compiler_core/explain/cause/refinements.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace lockstep::engine::explain {
namespace {

using enum Dimension;

// If this many runs all differ from each other, as many that agree are no chance.
constexpr int kUsualTries = 6;
constexpr int kLeastChanges = 3;
// With few outcomes, this many runs are made each way. If holding made no difference, all of
// kWaryChanges changes would fall on one side in fewer than one search of 200.
constexpr int kWaryTries = 24;
constexpr int kWaryChanges = 7;
constexpr int kScrubbedRepeats = 3;
constexpr size_t kMostShownRanges = 4;
constexpr uint64_t kLargestReadOutput = uint64_t{256} << 20;

// Makes `count` runs, but stops with the first batch in which one differs from the first.
absl::StatusOr<std::vector<Run>> Repeat(Lab& lab, const WatchedJob& watched,
                                        const Conditions& conditions, int count,
                                        const std::string& purpose, bool stops) {
  std::vector<Run> runs;
  const auto differs = [&](const Run& run) { return watched.Differ(runs[0], run); };
  while (std::ssize(runs) < count && !(stops && std::ranges::any_of(runs, differs))) {
    std::vector<Trial> trials;
    for (int repeat = static_cast<int>(runs.size());
         repeat < count && std::ssize(trials) < std::max(lab.width(), 2); ++repeat)
      trials.push_back({{watched.job, conditions}, repeat});
    ASSIGN_OR_RETURN(const std::vector<Run> more, lab.Try(trials, purpose));
    runs.insert(runs.end(), more.begin(), more.end());
  }
  return runs;
}

// A run that succeeds and that `count` runs in all agree with. Null if there is none.
absl::StatusOr<Run> SteadyRun(Lab& lab, const WatchedJob& watched, const Conditions& conditions,
                              int count, const std::string& purpose) {
  ASSIGN_OR_RETURN(const std::vector<Run> runs,
                   Repeat(lab, watched, conditions, count, purpose, /*stops=*/true));
  const bool agree =
      std::ranges::none_of(runs, [&](const Run& run) { return watched.Differ(runs[0], run); });
  return agree && runs[0]->succeeded() ? runs[0] : nullptr;
}

// Whether the cause's two runs still differ after `change` has been made to the conditions of both.
template <typename Change>
absl::StatusOr<bool> StillDiffer(Lab& lab, const WatchedJob& watched, const Cause& cause,
                                 const std::string& purpose, Change change) {
  const Conditions pair[] = {change(cause.runs[0]->conditions), change(cause.runs[1]->conditions)};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab.Try(watched.job, pair, purpose));
  return watched.Differ(runs[0], runs[1]);
}

absl::StatusOr<std::optional<Cause>> FindUnheldCause(Lab& lab, const WatchedJob& watched,
                                                     const Conditions& unsteady, bool has_threads) {
  struct Hold {
    Dimension dimension;
    uint64_t value;
    Conditions loose;
  };
  std::vector<Hold> holds = {{kElapsedTime, kCountedClock, unsteady},
                             {kInode, Control::Machine::kInodesByPath, unsteady}};
  if (has_threads)
    holds.insert(holds.begin(), {kThreads, unsteady[kThreads] | kPatientThreads, unsteady});
  if (has_threads && lab.source().varied.contains(kThreads)) {
    // The first run has the fewest switches and time-outs, and so may repeat where others do not.
    const Conditions first = lab.source().Controlled(0);
    holds.push_back({kThreads, first[kThreads] | kPatientThreads,
                     first.With(kThreads, lab.source().Varied(kThreads, 1))});
  }
  for (const Hold& hold : holds) {
    const Dimension dimension = hold.dimension;
    if (hold.loose[dimension] == kSystemValue || hold.loose[dimension] == hold.value) continue;
    const std::string purpose = absl::StrCat("hold ", NameOf(dimension), " fully still");
    const Conditions held = hold.loose.With(dimension, hold.value);
    ASSIGN_OR_RETURN(Run steady, SteadyRun(lab, watched, held, kUsualTries, purpose));
    if (steady == nullptr) continue;
    const auto repeat = [&](int count) {
      return Repeat(lab, watched, hold.loose, count, "repeat identical conditions",
                    /*stops=*/false);
    };
    ASSIGN_OR_RETURN(std::vector<Run> loose, repeat(kUsualTries));
    const auto changed = [&](const Run& run) { return watched.Differ(steady, run); };
    const auto is_new = [&](const Run& run) {
      return std::ranges::count_if(loose, std::bind_front(&WatchedJob::Differ, &watched, run)) ==
             kUsualTries - 1;
    };
    const int tries =
        std::ranges::count_if(loose, is_new) >= kLeastChanges ? kUsualTries : kWaryTries;
    if (tries == kWaryTries) {
      ASSIGN_OR_RETURN(loose, repeat(kWaryTries));
      if (std::ranges::count_if(loose, changed) < kWaryChanges) continue;
    }
    ASSIGN_OR_RETURN(steady, SteadyRun(lab, watched, held, tries, purpose));
    if (steady == nullptr) continue;
    return Cause{.dimension = dimension,
                 .runs = {steady, *std::ranges::find_if(loose, changed)},
                 .steady_runs = tries};
  }
  return std::nullopt;
}

absl::Status FindKindOfAddress(Lab& lab, const WatchedJob& watched, Cause& cause) {
  if (cause.changed_runs != 0) {
    cause.address = Address::kLeftToSystem;
    return absl::OkStatus();
  }
  // Moving the executable also shifts the stack and the libraries, and so is tried last.
  constexpr std::pair<uint64_t, Address> kKinds[] = {{kStillBlocks, Address::kHeap},
                                                     {kStillStack, Address::kStack},
                                                     {kStillLibraries, Address::kLibraries},
                                                     {kStillExecutable, Address::kExecutable}};
  for (const auto& [moved, address] : kKinds) {
    const uint64_t still =
        (kStillBlocks | kStillStack | kStillLibraries | kStillExecutable) & ~moved;
    const auto hold = [&](const Conditions& each) { return each.With(kHeap, each[kHeap] | still); };
    ASSIGN_OR_RETURN(const bool differ,
                     StillDiffer(lab, watched, cause, "move one kind of address alone", hold));
    if (!differ) continue;
    cause.address = address;
    break;
  }
  return absl::OkStatus();
}

// What is left on the stack is mostly addresses, so an uninitialised variable seems to follow
// those, or whatever else lay there. This scrubs the stack of `program` (run/preload/stack.h). If
// the outcome then follows the pattern, that becomes a cause, and the others have to show again.
absl::Status LookForUninitialisedStack(Lab& lab, const WatchedJob& watched, const Conditions& base,
                                       std::string_view program, std::vector<Cause>& causes) {
  const std::string purpose = absl::StrCat("scrub the stack of ", program);
  const auto scrubbed = [&](int index) {
    return Scrubbing(lab.source().Varied(kMemory, index), program);
  };
  const Conditions pair[] = {base.With(kMemory, scrubbed(0)), base.With(kMemory, scrubbed(1))};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab.Try(watched.job, pair, purpose));
  if (!watched.Differ(runs[0], runs[1])) return absl::OkStatus();
  for (const Conditions& conditions : pair) {
    ASSIGN_OR_RETURN(const Run steady,
                     SteadyRun(lab, watched, conditions, kScrubbedRepeats, purpose));
    if (steady == nullptr) return absl::OkStatus();
  }
  std::vector<Cause> kept = {
      {.dimension = kMemory, .runs = {runs[0], runs[1]}, .repeats = kScrubbedRepeats}};
  for (const Cause& cause : causes) {
    if (!cause.dimension || cause.dimension == kMemory) continue;
    ASSIGN_OR_RETURN(const bool stays,
                     StillDiffer(lab, watched, cause, purpose, [&](const Conditions& each) {
                       return each.With(kMemory, scrubbed(0));
                     }));
    if (stays) kept.push_back(cause);
  }
  causes = std::move(kept);
  return absl::OkStatus();
}

}  // namespace

bool HasThreads(const RunRecord& run) {
  return std::ranges::any_of(run.trace.processes, &Process::threaded);
}

absl::StatusOr<std::vector<Cause>> RefineUnsteady(Lab& lab, const WatchedJob& watched,
                                                  const Cause& unsteady) {
  const RunRecord& run = *unsteady.runs[0];
  ASSIGN_OR_RETURN(const std::optional<Cause> unheld,
                   FindUnheldCause(lab, watched, run.conditions, HasThreads(run)));
  return std::vector{unheld.value_or(unsteady)};
}

absl::StatusOr<std::vector<Cause>> Refine(Lab& lab, const WatchedJob& watched,
                                          const Conditions& base, std::string_view raw_writer,
                                          std::vector<Cause> causes) {
  const auto is_explained = [](const Cause& cause) {
    return cause.dimension && cause.dimension != kHeap;
  };
  if (!raw_writer.empty() && !std::ranges::all_of(causes, is_explained) &&
      lab.source().varied.contains(kMemory))
    RETURN_IF_ERROR(LookForUninitialisedStack(lab, watched, base, raw_writer, causes));
  for (Cause& cause : causes) {
    if (cause.dimension == kHeap) RETURN_IF_ERROR(FindKindOfAddress(lab, watched, cause));
  }
  return causes;
}

std::string DescribeUninitialisedBytes(const WatchedJob& watched, const Cause& cause) {
  const Outputs others = watched.outputs(*cause.runs[1]);
  const std::array values = {cause.runs[0]->conditions[kMemory],
                             cause.runs[1]->conditions[kMemory]};
  for (const auto& [name, output] : watched.outputs(*cause.runs[0])) {
    const auto other = others.find(name);
    if (other == others.end() || other->second.file.SameAs(output.file) ||
        output.file.digest.size > kLargestReadOutput)
      continue;
    const std::string first = ReadContent(output.file).value_or("");
    const std::string second = ReadContent(other->second.file).value_or("");
    for (const auto& [fill, where] :
         {std::pair(&HeapFill, "a heap block"), {&StackFill, "the stack"}}) {
      const auto holds = [&](size_t at) {
        return at < std::min(first.size(), second.size()) &&
               static_cast<uint8_t>(first[at]) == fill(values[0]) &&
               static_cast<uint8_t>(second[at]) == fill(values[1]);
      };
      std::vector<std::string> ranges;
      size_t count = 0;
      for (size_t at = 0; at < first.size(); ++at) {
        const size_t start = at;
        while (holds(at)) ++at;
        count += at - start;
        if (at == start || ranges.size() > kMostShownRanges) continue;
        ranges.push_back(ranges.size() == kMostShownRanges ? "..."
                                                           : absl::StrCat(start, " to ", at - 1));
      }
      if (count != 0) {
        return absl::StrCat("; ", Counted(count, "byte"), " of ", name, " came from ", where,
                            " without having been set, at offsets ", absl::StrJoin(ranges, ", "));
      }
    }
  }
  return "";
}

}  // namespace lockstep::engine::explain
