#include "compiler_core/explain/loop/loops.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/explain/loop/copies.h"
#include "compiler_core/explain/loop/frames.h"
#include "compiler_core/explain/loop/partings.h"
#include "compiler_core/explain/loop/pivot.h"
#include "compiler_core/explain/loop/undo.h"

namespace lockstep::engine::explain {
namespace {

// The search takes 30 runs or more.
constexpr int kLongestSeconds = 30;
constexpr int kMostSeeds = 10;
constexpr int kMostPivots = 2;
// Once this many loops are in doubt, no later test can single one out.
constexpr size_t kMostInDoubt = 2;
// Each block takes a page, so larger pools are tried only if the small ones show nothing.
constexpr uint32_t kSmallPool = 1 << 12;
constexpr uint32_t kLargePool = 1 << 16;
constexpr int kSeedsForSmallPools = 4;
// A block of this size is taken for a slab, from which the program makes objects of its own.
constexpr uint32_t kLeastSlab = 2048;
// Each parting takes up to four stops.
constexpr size_t kPartingsAtOnce = loop::Search::kMostStops / 4;
constexpr size_t kMostPartings = 4 * kPartingsAtOnce;
constexpr double kSecondsForLogging = 20;

uint32_t TimeLimit(double seconds) { return static_cast<uint32_t>(1000 * seconds); }

struct Suspect {
  Stack stack;
  Copier copier;
};

// What one pivot has shown.
struct Suspects {
  // The loops that may be at fault, in the order in which they run.
  std::vector<Suspect> loops;
  // Undoing the last of them gave the other run's output.
  bool is_confirmed = false;
  // A loop is in doubt only because the pivot came last in it, which another pivot may not.
  bool was_too_late = false;
  int cleared = 0;
  Stack allocation;
  Run run;
};

// Whether `stack` lies in the call that has the loop.
bool IsInCallOf(const Stack& loop, const Stack& stack) {
  return stack.size() >= loop.size() && std::equal(loop.rbegin(), loop.rend() - 1, stack.rbegin(),
                                                   [](const auto& first, const auto& second) {
                                                     return first.offset == second.offset;
                                                   });
}

class Examiner {
 public:
  Examiner(const LoopRunner& runner, Pivot pivot)
      : runner_(runner), pivot_(std::move(pivot)), places_{.size = pivot_.size} {}

  absl::StatusOr<Suspects> Examine(uint64_t stage) && {
    using enum loop::Watch;
    const bool is_slab = pivot_.size >= kLeastSlab;
    for (const loop::Watch watch : {is_slab ? kPivot : kCaller, is_slab ? kPool : kSize}) {
      RETURN_IF_ERROR(Watch(watch, stage));
      // The program may not know the stage by that name.
      if (partings_.empty() && !has_met_stage_ && stage != 0)
        RETURN_IF_ERROR(Watch(watch, stage = 0));
      if (!partings_.empty()) return Test();
    }
    return Suspects();
  }

 private:
  absl::StatusOr<bool> RunPair(const std::string& purpose) {
    ASSIGN_OR_RETURN(runs_, runner_.Try({{{pivot_.searches[0]}, {pivot_.searches[1]}}}, purpose));
    // A system call fails if it is handed a watched block.
    return runs_[0]->succeeded() && runs_[1]->succeeded() &&
           runner_.watched.Differ(runs_[0], runs_[1]);
  }

  absl::Status Watch(loop::Watch watch, uint64_t stage) {
    for (loop::Search& search : pivot_.searches) {
      search.watch = watch;
      search.stage = stage;
    }
    ASSIGN_OR_RETURN(const bool still_differ, RunPair("log the accesses to heap blocks"));
    for (uint32_t process = 0; still_differ && partings_.empty(); ++process) {
      for (int side = 0; side < 2; ++side) {
        const std::unique_ptr<loop::Log> log = ReadLog(*runs_[side], process);
        if (log == nullptr) return absl::OkStatus();
        accesses_[side] = ReadAccesses(*runs_[side], process);
        has_met_stage_ |= log->stage_start != 0;
        skipped_[side] =
            std::min<size_t>(std::max(log->stage_start, 1U) - 1, accesses_[side].size());
        places_.addresses[side] = log->pivot_address;
        pivot_.searches[side].process = process;
      }
      partings_ = FindPartings({std::span(accesses_[0]).subspan(skipped_[0]),
                                std::span(accesses_[1]).subspan(skipped_[1])},
                               kMostPartings);
    }
    return absl::OkStatus();
  }

  uint32_t StopAt(int side, size_t position) const { return skipped_[side] + position + 1; }
  std::string FileAt(const char* kind, int side, uint32_t stop) const {
    return LoopFile(*runs_[side], kind, pivot_.searches[side].process, stop);
  }
  Stack StackAt(int side, size_t position) const {
    return ReadStack(FileAt(loop::kStackFile, side, StopAt(side, position)));
  }

  void SetStops(std::span<const Parting> partings) {
    for (int side = 0; side < 2; ++side) {
      pivot_.searches[side].stops = {};
      uint32_t* stop = pivot_.searches[side].stops.data();
      for (const Parting& parting : partings) {
        *stop++ = StopAt(side, parting.begin[side]);
        for (const auto& end : parting.ends) *stop++ = StopAt(side, end[side]);
        if (parting.later_round && side == 0) *stop++ = StopAt(side, *parting.later_round);
      }
    }
  }

  Stack LoopOf(const Parting& parting) const {
    const Stack other =
        parting.later_round ? StackAt(0, *parting.later_round) : StackAt(1, parting.begin[1]);
    return FromLoopOutward(StackAt(0, parting.begin[0]), other, parting.later_round.has_value());
  }

  std::string StateAt(int side, size_t position) const {
    return ReadFile(FileAt(loop::kStateFile, side, StopAt(side, position))).value_or("");
  }

  std::optional<Undo> UndoFor(const Parting& parting, std::array<size_t, 2> end) const {
    std::array<StatesAroundLoop, 2> states;
    for (int side = 0; side < 2; ++side)
      states[side] = {StateAt(side, parting.begin[side]), StateAt(side, end[side])};
    return UndoOf(states, places_);
  }

  absl::StatusOr<Copier> CopierOf(const Parting& parting) const {
    LoopStart start{.searches = pivot_.searches, .pivot = places_};
    std::array<std::string, 2> files;
    std::array<Memory, 2> states;
    for (int side = 0; side < 2; ++side) {
      start.searches[side].stops = {};
      start.searches[side].last = StopAt(side, parting.begin[side]);
      start.accesses[side] = accesses_[side][start.searches[side].last - 1];
      files[side] = StateAt(side, parting.begin[side]);
      if (!states[side].Read(files[side])) return Copier();
    }
    const auto lists = FindLists(states, places_);
    return FindCopier(runner_, start, lists);
  }

  enum class Verdict : uint8_t { kCleared, kConfirmed, kTooLate, kInDoubt };

  // An undo after the end of a loop also has what came next, which may be the sorting of the guilty
  // container. That is unlikely if the loop's function is still running, and has no later parting.
  bool EndsWithLoop(const Parting& parting) const {
    if (&parting == &partings_.back()) return true;
    const Stack loop = LoopOf(parting);
    const Stack next = LoopOf(*(&parting + 1));
    return IsInCallOf(loop, StackAt(0, parting.ends.back()[0])) &&
           (next.size() != loop.size() || !IsInCallOf(loop, next));
  }

  absl::StatusOr<Verdict> Judge(const Parting& parting, loop::Search search) const {
    std::vector<LoopTrial> trials;
    std::optional<Undo> undo;
    for (const auto& end : parting.ends) {
      undo = UndoFor(parting, end);
      if (!undo || undo->has_written) return Verdict::kInDoubt;
      search.undo = StopAt(1, end[1]);
      trials.push_back({search, undo->words});
    }
    if (undo && undo->words_with_container != undo->words)
      trials.push_back({search, undo->words_with_container});
    for (const LoopTrial& trial : trials) {
      ASSIGN_OR_RETURN(const std::vector<Run> undone,
                       runner_.Try({&trial, 1}, "undo what one loop did"));
      const bool is_inside = parting.ends.size() > 1 && &trial == trials.data();
      if (!runner_.watched.Differ(undone[0], runs_[0]))
        return is_inside || EndsWithLoop(parting) ? Verdict::kConfirmed : Verdict::kTooLate;
      if (!runner_.watched.Differ(undone[0], runs_[1])) return Verdict::kCleared;
    }
    return Verdict::kInDoubt;
  }

  absl::StatusOr<Suspects> Test() {
    loop::Search undoing = pivot_.searches[1];
    undoing.milliseconds = TimeLimit(0.2 + 2 * runs_[1]->seconds);
    Suspects suspects;
    std::span<const Parting> rest = partings_;
    while (!rest.empty() && !suspects.is_confirmed && suspects.loops.size() < kMostInDoubt) {
      const std::span<const Parting> some = rest.first(std::min(rest.size(), kPartingsAtOnce));
      SetStops(some);
      ASSIGN_OR_RETURN(const bool still_differ, RunPair("save the state around each loop"));
      if (!still_differ) break;
      suspects.allocation = ReadStack(FileAt(loop::kStackFile, 0, 0));
      suspects.run = runs_[0];
      for (const Parting& parting : some) RETURN_IF_ERROR(Test(parting, undoing, suspects));
      RemoveStates();
      rest = rest.subspan(some.size());
    }
    return suspects;
  }

  absl::Status Test(const Parting& parting, const loop::Search& undoing, Suspects& suspects) const {
    Stack stack = LoopOf(parting);
    if (suspects.is_confirmed || stack.empty()) return absl::OkStatus();
    // A parting that shows no walk of its own, below the first suspect, merely follows from that.
    if (!parting.later_round && !suspects.loops.empty() &&
        stack.size() > suspects.loops[0].stack.size() && IsInCallOf(suspects.loops[0].stack, stack))
      return absl::OkStatus();
    Verdict verdict = Verdict::kInDoubt;
    if (suspects.loops.size() < kMostInDoubt) {
      ASSIGN_OR_RETURN(verdict, Judge(parting, undoing));
    }
    suspects.is_confirmed = verdict == Verdict::kConfirmed;
    if (verdict == Verdict::kCleared) {
      ++suspects.cleared;
      return absl::OkStatus();
    }
    Copier copier;
    if (suspects.is_confirmed || suspects.loops.empty()) {
      ASSIGN_OR_RETURN(copier, CopierOf(parting));
    }
    // Another pivot would lead to the same list.
    suspects.was_too_late |= verdict == Verdict::kTooLate && copier.stack.empty();
    suspects.loops.push_back({std::move(stack), std::move(copier)});
    return absl::OkStatus();
  }

  // The states are large, and the lab keeps each run's folder.
  void RemoveStates() const {
    for (int side = 0; side < 2; ++side) {
      for (const uint32_t stop : pivot_.searches[side].stops)
        RemoveTree(FileAt(loop::kStateFile, side, stop));
    }
  }

  const LoopRunner& runner_;
  Pivot pivot_;
  PivotPlaces places_;
  // The latest pair of runs, and for each its accesses and how many of those came before the stage.
  std::vector<Run> runs_;
  std::array<std::vector<loop::Access>, 2> accesses_;
  std::array<size_t, 2> skipped_ = {};
  bool has_met_stage_ = false;
  std::vector<Parting> partings_;
};

// A loop may be left at several instructions, but its function is called from one place.
bool IsSameLoop(const Suspect& one, const Suspect& other) {
  const Stack& first = one.stack;
  const Stack& second = other.stack;
  return first.front().offset == second.front().offset ||
         std::ranges::equal(std::span(first).subspan(1), std::span(second).subspan(1), {},
                            &loop::Frame::offset, &loop::Frame::offset);
}

// Another pivot may lie in a part of a growing list that was never copied.
bool IsSettled(const Suspects& suspects) {
  return suspects.is_confirmed && !suspects.loops.back().copier.has_older_list &&
         std::ranges::all_of(suspects.loops, [&](const Suspect& loop) {
           return loop.stack.front().offset == suspects.loops.back().stack.front().offset;
         });
}

// Keeps the loops that both pivots leave under suspicion. If there is none, the pivots belong to
// different defects.
void Narrow(Suspects more, Suspects& suspects) {
  if (suspects.loops.empty() || IsSettled(more)) {
    suspects = std::move(more);
    return;
  }
  std::vector<Suspect> shared;
  for (const Suspect& loop : suspects.loops) {
    const auto other = std::ranges::find_if(more.loops, std::bind_front(IsSameLoop, loop));
    if (other == more.loops.end()) continue;
    const bool knows_more = loop.copier.has_older_list && !other->copier.stack.empty();
    shared.push_back(knows_more ? *other : loop);
  }
  if (shared.empty()) return;
  suspects.is_confirmed &= IsSameLoop(shared.back(), suspects.loops.back());
  suspects.loops = std::move(shared);
}

std::string Evidence(const Suspects& suspects, const NativeLoop& loop) {
  std::string text = "the runs could not tell whether one of these loops is at fault, or another";
  if (!loop.site.empty() && !suspects.loops.back().copier.stack.empty()) {
    text =
        "this code stores the objects in an order that follows their addresses; undoing the walk "
        "over what it stored turned one run's output into the other's";
  } else if (!loop.site.empty()) {
    text = "undoing what this loop did turned one run's output into the other's";
  } else if (suspects.loops.size() == 1 && suspects.loops[0].copier.has_older_list) {
    text =
        "this code reads a list whose order follows the addresses; look at what filled that list";
  } else if (suspects.is_confirmed) {
    text = "the runs could not tell which of these loops is at fault";
  } else if (loop.candidates.size() == 1) {
    text = "this loop follows the address, but no run confirmed that it is at fault";
  }
  if (suspects.cleared != 0)
    absl::StrAppend(&text, "; ", Counted(suspects.cleared, "other walk"), " proved harmless");
  return text;
}

}  // namespace

absl::StatusOr<NativeLoop> FindLoop(Lab& lab, const WatchedJob& watched, const Cause& cause,
                                    const LoopScope& scope, const std::string& directory) {
  const auto not_found = [](std::string_view why) {
    return NativeLoop{.notes = {absl::StrCat("the loop at fault is not known: ", why)}};
  };
  const LoopRunner runner{lab, watched, cause.runs[0]->conditions};
  if (runner.conditions[Dimension::kHeap] == kSystemValue ||
      cause.runs[1]->conditions[Dimension::kHeap] == kSystemValue)
    return not_found("the difference shows only with the system's own heap");
  if (cause.runs[0]->seconds > kLongestSeconds)
    return not_found(absl::StrCat("it is looked for only if the compile takes under ",
                                  kLongestSeconds, " s; `lockstep reduce` can shrink the input"));

  loop::Search search{.milliseconds = TimeLimit(kSecondsForLogging + 10 * cause.runs[0]->seconds),
                      .pool_size = kSmallPool};
  scope.program.copy(search.program.data(), search.program.size() - 1);
  Suspects suspects;
  int pivots = 0;
  for (int round = 1;
       round <= kMostSeeds && pivots < kMostPivots + (suspects.was_too_late ? 1 : 0) &&
       !IsSettled(suspects);
       ++round) {
    search.seed = Mix(lab.source().seed, round) | 1;
    search.waits_for_stage =
        scope.is_library && (pivots != 0 ? search.waits_for_stage : round <= kSeedsForSmallPools);
    ASSIGN_OR_RETURN(PivotSearch found, FindPivot(runner, search, pivots % 2 == 0));
    if (found.is_unavailable && !search.waits_for_stage)
      return not_found("that takes x86-64, and a program that uses the C library's malloc");
    if (round == kSeedsForSmallPools && pivots == 0 && found.has_overflowed)
      search.pool_size = kLargePool;
    if (!found.pivot) continue;
    ++pivots;
    ASSIGN_OR_RETURN(Suspects more,
                     Examiner(runner, *std::move(found.pivot)).Examine(HashOfName(scope.stage)));
    if (!more.loops.empty()) Narrow(std::move(more), suspects);
  }
  if (suspects.loops.empty()) {
    return not_found(pivots == 0 ? "moving single heap blocks did not change the output"
                                 : "no loop that touches the moved object changed the output");
  }
  std::vector<Stack> stacks;
  stacks.reserve(suspects.loops.size());
  for (const auto& [stack, copier] : suspects.loops)
    stacks.push_back(copier.stack.empty() ? stack : copier.stack);
  NativeLoop loop =
      DescribeLoops(stacks, suspects.allocation, *watched.job, *suspects.run, directory);
  // To be the only suspect is no proof: the guilty loop may not have been seen.
  if ((!suspects.is_confirmed || suspects.loops.back().copier.has_older_list) && !loop.site.empty())
    loop.candidates = {std::exchange(loop.site, "")};
  loop.notes.insert(loop.notes.begin(), Evidence(suspects, loop));
  return loop;
}

}  // namespace lockstep::engine::explain
