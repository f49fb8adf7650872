#include "compiler_core/explain/loop/native_places.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/explain/loop/frames.h"
#include "compiler_core/run/stack_files.h"

namespace lockstep::engine::explain {
namespace {

// The bisection takes 22 runs.
constexpr double kLongestSeconds = 5;
constexpr size_t kMostLocks = 40;
constexpr size_t kMostCandidates = 4;

std::vector<Turn> ReadTurns(const RunRecord& run, std::string_view program) {
  const std::string bytes = ReadFile(absl::StrCat(run.folder, "/", kTurnsFile)).value_or("");
  std::vector<Turn> turns(bytes.size() / sizeof(Turn));
  std::copy_n(bytes.data(), turns.size() * sizeof(Turn), reinterpret_cast<char*>(turns.data()));
  std::erase_if(turns, [&](const Turn& turn) { return turn.program != NumberOfProgram(program); });
  return turns;
}

// For each lock that threads share, the first of `ours` at which `theirs` has another thread. A
// lock that one thread takes alone, as to set a library up, orders nothing.
std::vector<Turn> Partings(const std::vector<Turn>& ours, const std::vector<Turn>& theirs) {
  // The threads that are still to come to each lock, with the next one last.
  std::map<uint64_t, std::vector<uint32_t>> expected;
  for (const Turn& turn : std::views::reverse(theirs)) expected[turn.lock].push_back(turn.thread);
  std::erase_if(expected, [](const auto& entry) {
    return std::ranges::count(entry.second, entry.second[0]) == std::ssize(entry.second);
  });
  std::vector<Turn> partings;
  for (const Turn& turn : ours) {
    std::vector<uint32_t>& threads = expected[turn.lock];
    if (threads.empty()) continue;
    if (threads.back() == turn.thread) {
      threads.pop_back();
    } else {
      partings.push_back(turn);
      threads.clear();
    }
  }
  return partings;
}

}  // namespace

absl::StatusOr<NativeLoop> FindAllocation(Lab& lab, const WatchedJob& watched, const Cause& cause,
                                          const std::string& directory) {
  if (cause.runs[0]->seconds > kLongestSeconds) return NativeLoop();
  const Conditions& held = cause.runs[0]->conditions;
  const uint64_t pattern = lab.source().Varied(Dimension::kMemory, 1);
  const auto run_with = [&](uint32_t end) -> absl::StatusOr<Run> {
    const Conditions one[] = {held.With(Dimension::kMemory, FillingTagsBelow(pattern, end))};
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab.Try(watched.job, one, "fill the blocks of some allocations"));
    return runs[0];
  };
  ASSIGN_OR_RETURN(const Run unfilled, run_with(0));
  ASSIGN_OR_RETURN(Run changed, run_with(kTags));
  if (!watched.Differ(unfilled, changed)) return NativeLoop();
  const auto stack_of = [](const Run& run) {
    return ReadStack(absl::StrCat(run->folder, "/", kAllocationFile));
  };
  Stack stack = stack_of(changed);
  for (uint32_t low = 0, high = kTags; high - low > 1;) {
    const uint32_t middle = (low + high) / 2;
    ASSIGN_OR_RETURN(const Run run, run_with(middle));
    if (watched.Differ(unfilled, run)) {
      high = middle;
      changed = run;
      stack = stack_of(run);
    } else {
      low = middle;
    }
  }
  if (stack.empty()) return NativeLoop();
  // The program may have been built by the run, whose files may be gone.
  ASSIGN_OR_RETURN(const auto kept, lab.WithFiles(watched, {changed, changed}));
  return NativeLoop{
      .allocated_at =
          DescribeLoops({&stack, 1}, stack, *watched.job, *kept[0], directory).allocated_at};
}

absl::StatusOr<NativeLoop> FindPartingOfThreads(Lab& lab, const WatchedJob& watched,
                                                const Cause& cause, std::string_view program,
                                                const std::string& directory) {
  std::vector<Conditions> logged;
  for (const Run& run : cause.runs) {
    const uint64_t order = run->conditions[Dimension::kThreads];
    if (order == kSystemValue) return NativeLoop();
    logged.push_back(run->conditions.With(Dimension::kThreads, order | kLoggedThreads));
  }
  ASSIGN_OR_RETURN(const std::vector<Run> runs,
                   lab.Try(watched.job, logged, "log the order of threads"));
  if (!watched.Differ(runs[0], runs[1])) return NativeLoop();
  std::vector<Turn> partings = Partings(ReadTurns(*runs[0], program), ReadTurns(*runs[1], program));
  const bool has_locks = std::ranges::any_of(partings, &Turn::lock);
  std::vector<Stack> stacks;
  for (const Turn& turn : partings | std::views::take(kMostLocks)) {
    Stack stack = ReadStack(absl::StrCat(runs[0]->folder, "/", kTurnStackFile, ".", turn.key));
    if (!stack.empty() && has_locks == (turn.lock != 0)) stacks.push_back(std::move(stack));
  }
  if (stacks.empty()) return NativeLoop();
  NativeLoop places = DescribeLoops(stacks, {}, *watched.job, *runs[0], directory);
  if (!places.site.empty()) places.candidates.push_back(std::exchange(places.site, ""));
  if (places.candidates.empty()) return NativeLoop();
  places.candidates.resize(std::min(places.candidates.size(), kMostCandidates));
  places.notes.emplace(places.notes.begin(),
                       has_locks
                           ? "threads came to a lock here in another order, which may be harmless"
                           : "the threads that are started here ran in another order");
  return places;
}

}  // namespace lockstep::engine::explain
