#include "compiler_core/explain/cause/causes.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/explain/cause/marks.h"
#include "compiler_core/explain/cause/refinements.h"

namespace lockstep::engine::explain {
namespace {

constexpr int kRepeats = 3;
// For an output with few possible contents. These are enough that a random choice between two
// contents passes for a cause less than once in 10,000 searches.
constexpr int kWaryRepeats = 7;
constexpr int kWaryLayouts = 7;
constexpr double kQuickSeconds = 0.3;
// How many fresh conditions to try: at most, and after the first cause has been found. A job whose
// runs take under kQuickSeconds gets more.
constexpr int kMostSeeds = 12;
constexpr int kQuietSeeds = 1;
constexpr int kQuickQuietSeeds = 4;
// Beyond the indexes that a check's own runs use.
constexpr int kFirstFreshSeed = 1001;

// What the system chooses cannot be repeated. So a dimension is left to the system in this many
// runs, and has to change the outcome in kRepeats of them.
constexpr int kSystemTries = 6;

// The bytes that the variables take at the top of a process's stack.
size_t SizeOf(const Variables& variables) {
  size_t size = 0;
  for (const auto& [name, value] : variables) size += name.size() + value.size() + 2;
  return size;
}

// Meaningless variables that give two environments the same number of variables and of bytes.
std::array<Variables, 2> PaddingFor(const Variables& first, const Variables& second) {
  const size_t count = std::max(first.size(), second.size()) + 1;
  std::array<Variables, 2> padding;
  std::array<size_t, 2> sizes = {};
  for (int side = 0; side < 2; ++side) {
    const Variables& own = side == 0 ? first : second;
    for (size_t i = own.size(); i < count; ++i) padding[side][absl::StrCat("LOCKSTEP_PAD", i)];
    sizes[side] = SizeOf(own) + SizeOf(padding[side]);
  }
  for (int side = 0; side < 2; ++side)
    padding[side].begin()->second.assign(std::ranges::max(sizes) - sizes[side], 'x');
  return padding;
}

// Whether changing `mover` can, as a side effect, change the addresses, process ids, times or
// random numbers that the command gets from `carrier`.
bool Moves(Dimension mover, Dimension carrier) {
  using enum Dimension;
  if (carrier == kHeap) return mover >= kHashSeed && mover != kFileTime && mover != kHeap;
  // A slower clock shows other times, and on another date a duration is rounded in another way.
  if (mover == kElapsedTime) return carrier == kTime;
  if (mover == kTime) return carrier == kElapsedTime;
  return mover == kThreads && (carrier == kProcessId || carrier == kTime || carrier == kRandom);
}

class Search {
 public:
  Search(Lab& lab, const WatchedJob& watched, const SearchHints& hints)
      : lab_(lab), watched_(watched), hints_(hints), likely_(lab.known_causes()) {
    if (hints.guess) likely_.insert(*hints.guess);
  }

  // If the runs end early, as when the budget is spent, the causes that were confirmed are kept.
  absl::StatusOr<std::vector<Cause>> Find(const std::array<Conditions, 2>& witnesses,
                                          const std::array<Conditions, 2>& controlled) {
    absl::StatusOr<std::vector<Cause>> causes = FindAll(witnesses, controlled);
    if (causes.ok() && unsteady_) {
      causes = RefineUnsteady(lab_, watched_, *unsteady_);
    } else if (causes.ok()) {
      causes = Refine(lab_, watched_, base_, hints_.raw_writer, *std::move(causes));
    }
    // Whether a second cause, or the order of jobs, only moves another is settled last.
    if (!causes.ok() && causes_.size() == 1 && !Found(Dimension::kThreads) &&
        lab_.source().varied.contains(*causes_[0].dimension)) {
      causes_[0].cut_short = causes.status().message();
      return causes_;
    }
    for (const Cause& cause : causes.value_or(std::vector<Cause>())) {
      if (cause.dimension) lab_.NoteCause(*cause.dimension);
    }
    return causes;
  }

 private:
  absl::StatusOr<std::vector<Cause>> FindAll(const std::array<Conditions, 2>& witnesses,
                                             const std::array<Conditions, 2>& controlled) {
    base_ = controlled[0];
    if (hints_.kept) {
      // The last run holds the cause, and shows whether there is another.
      const Conditions walk[] = {base_, base_.With(*hints_.kept, controlled[1][*hints_.kept]),
                                 controlled[1].With(*hints_.kept, base_[*hints_.kept])};
      ASSIGN_OR_RETURN(const std::vector<Run> runs,
                       lab_.Try(watched_.job, walk, "show the known cause again"));
      if (watched_.Differ(runs[0], runs[1]) && !watched_.Differ(runs[0], runs[2]))
        return std::vector<Cause>{{.dimension = hints_.kept, .runs = {runs[0], runs[1]}}};
    }
    const Trial opening[] = {{{watched_.job, base_}},
                             {{watched_.job, base_}, 1},
                             {{watched_.job, controlled[1]}},
                             {{watched_.job, controlled[1]}, 1}};
    ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(opening, "repeat identical conditions"));
    quick_ = runs[0]->seconds < kQuickSeconds;
    Steady(runs[0], runs[1]);
    if (Steady(runs[2], runs[3]) && !quick_ && runs[0]->seconds > hints_.give_up_seconds &&
        !watched_.Differ(runs[0], runs[2]))
      return causes_;

    RETURN_IF_ERROR(Examine(controlled[1]));
    for (int seed = 0, quiet = 0; seed < kMostSeeds && !unsteady_; ++seed) {
      if (!causes_.empty() && quiet++ == (quick_ ? kQuickQuietSeeds : kQuietSeeds)) break;
      RETURN_IF_ERROR(Examine(lab_.source().Controlled(kFirstFreshSeed + seed)));
    }
    for (const Conditions& witness : witnesses) {
      if (causes_.empty() && !unsteady_) RETURN_IF_ERROR(ExamineSystemChoices(witness));
    }
    for (const Dimension mover : {Dimension::kThreads, Dimension::kElapsedTime}) {
      if (Found(mover)) RETURN_IF_ERROR(ExamineHeldCarriers(mover));
    }
    if (unsteady_) return std::vector{*unsteady_};
    RETURN_IF_ERROR(DropMovers());
    if (causes_.empty() && unexplained_) return std::vector{*unexplained_};
    return causes_;
  }

  bool Found(Dimension dimension) const {
    return std::ranges::any_of(causes_,
                               [&](const Cause& cause) { return cause.dimension == dimension; });
  }

  // Takes two runs under identical conditions, and returns whether all such pairs have agreed so
  // far. Once one differs, the search ends.
  bool Steady(const Run& first, const Run& second) {
    if (!unsteady_ && watched_.Differ(first, second)) {
      unsteady_ = {
          .runs = {first, second},
          .why_unknown =
              "the difference does not repeat, since two runs under identical conditions differ"};
    }
    return !unsteady_;
  }

  // Walks from the base toward `target` a dimension at a time, with known causes pinned, and
  // confirms each step at which the outcome changes. A walk finds even a cause that needs another
  // dimension's help to show.
  absl::Status Examine(const Conditions& target) {
    std::vector<Conditions> walk = {base_};
    std::vector<Dimension> steps;
    for (const Dimension dimension : AllDimensions()) {
      if (Found(dimension) || movers_.contains(dimension) || target[dimension] == base_[dimension])
        continue;
      walk.push_back(walk.back().With(dimension, target[dimension]));
      steps.push_back(dimension);
    }
    std::map<size_t, Run> known;
    for (std::vector<size_t> wanted = {0, steps.size()}; !wanted.empty() && !unsteady_;) {
      std::vector<Conditions> batch;
      batch.reserve(wanted.size());
      for (const size_t index : wanted) batch.push_back(walk[index]);
      ASSIGN_OR_RETURN(const std::vector<Run> runs,
                       lab_.Try(watched_.job, batch, "change some dimensions and pin the rest"));
      for (size_t i = 0; i < runs.size(); ++i) known[wanted[i]] = runs[i];
      wanted = NextProbes(known, steps);
    }
    // Confirm the heap first. Once it is a known cause, its movers are quickly dismissed.
    for (const bool heap : {true, false}) {
      for (size_t i = 0; i < steps.size() && !unsteady_; ++i) {
        if ((steps[i] == Dimension::kHeap) == heap && known.contains(i) && known.contains(i + 1) &&
            watched_.Differ(known[i], known[i + 1])) {
          RETURN_IF_ERROR(Confirm(steps[i], {known[i], known[i + 1]}));
        }
      }
    }
    return absl::OkStatus();
  }

  // Splits each stretch of the walk whose ends differ, into as many parts as can run at once. If
  // the stretch has the step of a likely dimension, it is split on both sides of that step instead.
  std::vector<size_t> NextProbes(const std::map<size_t, Run>& known,
                                 const std::vector<Dimension>& steps) const {
    std::vector<size_t> wanted;
    for (auto low = known.begin(), high = std::next(low); high != known.end(); low = high++) {
      if (!watched_.Differ(low->second, high->second)) continue;
      const size_t length = high->first - low->first;
      size_t step = low->first;
      while (step < high->first && !likely_.contains(steps[step])) ++step;
      if (step != high->first) {
        for (const size_t index : {step, step + 1}) {
          if (!known.contains(index)) wanted.push_back(index);
        }
        continue;
      }
      const size_t parts = std::min<size_t>(length, lab_.width() + 1);
      for (size_t part = 1; part < parts; ++part)
        wanted.push_back(low->first + length * part / parts);
    }
    return wanted;
  }

  // Reruns the pair with `value` for `dimension` on both sides.
  absl::StatusOr<std::array<Run, 2>> PairWith(const std::array<Run, 2>& pair, Dimension dimension,
                                              uint64_t value, const std::string& purpose,
                                              int repeat = 0) {
    const Conditions both[] = {pair[0]->conditions.With(dimension, value),
                               pair[1]->conditions.With(dimension, value)};
    ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(watched_.job, both, purpose, repeat));
    return std::array{runs[0], runs[1]};
  }

  // Whether the run has threads in another order than the base. Those step aside at allocations, so
  // whatever changes how often they allocate also changes their order.
  bool StepsAside(const RunRecord& run) const {
    return HasThreads(run) && run.conditions[Dimension::kThreads] != base_[Dimension::kThreads];
  }

  // `pair` differs in its outcome, and in `dimension` alone. Adds the dimension to the causes
  // unless it turns out to be chance or a mover.
  absl::Status Confirm(Dimension dimension, const std::array<Run, 2>& pair) {
    if (Found(dimension)) return absl::OkStatus();
    if (dimension != Dimension::kThreads && StepsAside(*pair[0])) {
      ASSIGN_OR_RETURN(const auto calm,
                       PairWith(pair, Dimension::kThreads, base_[Dimension::kThreads],
                                absl::StrCat("tell ", NameOf(dimension), " from threads")));
      if (watched_.Differ(calm[0], calm[1])) return Confirm(dimension, calm);
      const int side = watched_.Differ(calm[0], pair[0]) ? 0 : 1;
      return Confirm(Dimension::kThreads, {calm[side], pair[side]});
    }
    ASSIGN_OR_RETURN(const bool mover, OnlyMoves(dimension, pair));
    if (mover) return absl::OkStatus();
    const std::string purpose = absl::StrCat("confirm ", NameOf(dimension));
    const Conditions third[] = {
        pair[0]->conditions.With(dimension, lab_.source().Varied(dimension, kFirstFreshSeed))};
    ASSIGN_OR_RETURN(const std::vector<Run> other, lab_.Try(watched_.job, third, purpose));
    // If a third value gives no third outcome, there may be just two, which agree by chance.
    const bool few_outcomes =
        !watched_.Differ(other[0], pair[0]) || !watched_.Differ(other[0], pair[1]);
    const bool other_layouts =
        dimension != Dimension::kHeap && base_[Dimension::kHeap] != kSystemValue;

    const int repeats = few_outcomes && !other_layouts ? kWaryRepeats : kRepeats;
    std::vector<Trial> trials;
    for (int repeat = 1; repeat < repeats; ++repeat) {
      for (const Run& run : pair) trials.push_back({{watched_.job, run->conditions}, repeat});
    }
    ASSIGN_OR_RETURN(const std::vector<Run> again, lab_.Try(trials, purpose));
    for (size_t i = 0; i < again.size(); ++i) {
      if (!Steady(pair[i % 2], again[i])) return absl::OkStatus();
    }

    ASSIGN_OR_RETURN(const bool resizes, OnlyResizesEnvironment(dimension, pair));
    if (resizes) return ExamineSystemAddresses(pair[0]->conditions);

    Cause cause{.dimension = dimension, .runs = pair, .repeats = repeats};
    if (other_layouts) {
      const int layouts = few_outcomes ? kWaryLayouts : 1;
      ASSIGN_OR_RETURN(const bool holds, HoldsUnderOtherLayouts(pair, layouts, purpose));
      if (!holds) {
        unexplained_ = {
            .runs = pair,
            .why_unknown = absl::StrCat("the output followed ", NameOf(dimension),
                                        " under one heap layout but not under another")};
        return absl::OkStatus();
      }
      cause.layouts = layouts + 1;
      RETURN_IF_ERROR(TrySystemAddresses(pair, purpose));
    }
    causes_.push_back(std::move(cause));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> HoldsUnderOtherLayouts(const std::array<Run, 2>& pair, int layouts,
                                              const std::string& purpose) {
    for (int seed = 0; seed < layouts && !unsteady_; ++seed) {
      const uint64_t layout = lab_.source().Varied(Dimension::kHeap, kFirstFreshSeed + seed);
      ASSIGN_OR_RETURN(const auto moved, PairWith(pair, Dimension::kHeap, layout,
                                                  purpose + " under another heap layout"));
      for (int side = 0; side < 2; ++side) {
        if (watched_.Differ(pair[side], moved[side]))
          RETURN_IF_ERROR(Confirm(Dimension::kHeap, {pair[side], moved[side]}));
      }
      if (!watched_.Differ(moved[0], moved[1])) return false;
    }
    return true;
  }

  // The environment lies at the top of the stack, so its size decides every stack address. If the
  // pair agrees once both environments are padded to one size, their content does not matter.
  absl::StatusOr<bool> OnlyResizesEnvironment(Dimension dimension, const std::array<Run, 2>& pair) {
    const Variables& first = pair[0]->variables;
    const Variables& second = pair[1]->variables;
    if (first.size() == second.size() && SizeOf(first) == SizeOf(second)) return false;
    const std::array<Variables, 2> padding = PaddingFor(first, second);
    std::vector<Trial> trials;
    trials.reserve(2);
    for (int side = 0; side < 2; ++side) {
      trials.push_back({{.job = watched_.job,
                         .conditions = pair[side]->conditions,
                         .change = {.variables = padding[side]}}});
    }
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab_.Try(trials, absl::StrCat("tell ", NameOf(dimension),
                                                   " from the size of the environment")));
    if (watched_.Differ(runs[0], runs[1])) return false;
    movers_.insert(dimension);
    unexplained_ = {
        .runs = pair,
        .why_unknown = absl::StrCat("the output followed ", NameOf(dimension),
                                    ", but not once the environments had the same size, "
                                    "which decides where the stack lies")};
    return true;
  }

  // Seeded layouts do not move the executable, nor large blocks among each other. The system does,
  // so an output that follows those shows here.
  absl::Status TrySystemAddresses(const std::array<Run, 2>& pair, const std::string& purpose) {
    if (Found(Dimension::kHeap)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto moved, PairWith(pair, Dimension::kHeap, kSystemValue,
                                                purpose + " under the system's addresses"));
    for (int side = 0; side < 2; ++side) {
      if (watched_.Differ(pair[side], moved[side]) && !StepsAside(*pair[side]))
        RETURN_IF_ERROR(ExamineSystemAddresses(pair[side]->conditions));
    }
    return absl::OkStatus();
  }

  absl::Status ExamineSystemAddresses(const Conditions& held) {
    if (Found(Dimension::kHeap) || held[Dimension::kHeap] == kSystemValue) return absl::OkStatus();
    return ExamineSystemChoice(Dimension::kHeap, held);
  }

  // Returns a run under `held`, and then those runs under `released` that differ from it.
  absl::StatusOr<std::vector<Run>> Release(const Conditions& held, const Conditions& released,
                                           std::string_view what) {
    std::vector<Trial> trials;
    for (int repeat = 0; repeat < kSystemTries; ++repeat) {
      trials.push_back({{watched_.job, held}, repeat});
      trials.push_back({{watched_.job, released}, repeat});
    }
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab_.Try(trials, absl::StrCat("leave ", what, " to the system")));
    std::vector<Run> result = {runs[0]};
    for (size_t i = 0; i < runs.size(); i += 2) {
      if (!Steady(runs[0], runs[i])) return std::vector{runs[0]};
      if (watched_.Differ(runs[0], runs[i + 1])) result.push_back(runs[i + 1]);
    }
    return result;
  }

  absl::Status ExamineSystemChoice(Dimension dimension, const Conditions& held) {
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     Release(held, held.With(dimension, kSystemValue), NameOf(dimension)));
    if (std::ssize(runs) <= kRepeats) return absl::OkStatus();
    const std::array pair = {runs[0], runs[1]};
    // A run whose hash seed is the system's has two variables fewer.
    ASSIGN_OR_RETURN(const bool resizes, OnlyResizesEnvironment(dimension, pair));
    if (resizes) return absl::OkStatus();
    causes_.push_back({.dimension = dimension, .runs = pair, .changed_runs = runs.size() - 1});
    return absl::OkStatus();
  }

  // Looks for a difference that no seeded value shows. First it leaves to the system all that the
  // witness did. If that shows the difference, it leaves one dimension at a time.
  absl::Status ExamineSystemChoices(const Conditions& witness) {
    using enum Dimension;
    std::vector<Dimension> suspects;
    Conditions released = base_;
    // Leaving a later dimension of this list to the system can disturb an earlier one. For example,
    // the system's process ids are shorter. So the search ends with the first that is confirmed.
    for (const Dimension dimension :
         {kMemory, kHeap, kThreads, kElapsedTime, kTime, kRandom, kHashSeed, kProcessId}) {
      if (witness[dimension] != kSystemValue || base_[dimension] == kSystemValue) continue;
      suspects.push_back(dimension);
      released[dimension] = kSystemValue;
    }
    if (suspects.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<Run> runs, Release(base_, released, "everything"));
    if (runs.size() == 1) return absl::OkStatus();
    for (const Dimension dimension : suspects) {
      if (causes_.empty() && !unsteady_) RETURN_IF_ERROR(ExamineSystemChoice(dimension, base_));
    }
    if (unexplained_) return absl::OkStatus();
    unexplained_ = {.runs = {runs[0], runs[1]},
                    .why_unknown = absl::StrCat(
                        "the output changed in ", runs.size() - 1, " of ", kSystemTries,
                        " runs that held nothing still, and followed no one dimension")};
    return absl::OkStatus();
  }

  // Process ids, clocks and random numbers are handed out in the order in which processes ask, even
  // if the check holds them. This tries whether the output follows one of those, in which case
  // `mover` may be no cause.
  absl::Status ExamineHeldCarriers(Dimension mover) {
    for (const Dimension carrier : AllDimensions()) {
      if (!Moves(mover, carrier) || lab_.source().varied.contains(carrier) ||
          base_[carrier] == kSystemValue)
        continue;
      RETURN_IF_ERROR(
          Examine(base_.With(carrier, lab_.source().Varied(carrier, kFirstFreshSeed + 1))));
    }
    return absl::OkStatus();
  }

  // Whether `dimension` only disturbs a known cause. A longer path moves the heap, and so seems to
  // be a cause wherever the heap is one. A true cause leaves a mark of its own in the output
  // (marks.h), which stays whatever the carrier's value is.
  absl::StatusOr<bool> OnlyMoves(Dimension dimension, const std::array<Run, 2>& pair) {
    for (const Cause& cause : causes_) {
      const Dimension carrier = *cause.dimension;
      // Any dimension can move the stack, by way of an argument or a variable of another length.
      const bool by_system =
          carrier == Dimension::kHeap && cause.runs[1]->conditions[carrier] == kSystemValue;
      if (by_system ? dimension == carrier : !Moves(dimension, carrier)) continue;
      ASSIGN_OR_RETURN(const bool marks, LeavesMark(dimension, pair, carrier, by_system));
      if (marks) continue;
      movers_.insert(dimension);
      unexplained_ = {.runs = pair,
                      .why_unknown = absl::StrCat(
                          "the output followed ", NameOf(dimension), ", but that may only disturb ",
                          NameOf(carrier), ", which the output follows too and which was held")};
      return true;
    }
    return false;
  }

  // Whether some mark sets the pair's two sides apart under all the carrier's values.
  absl::StatusOr<bool> LeavesMark(Dimension dimension, const std::array<Run, 2>& pair,
                                  Dimension carrier, bool by_system) {
    const std::string purpose = absl::StrCat("tell ", NameOf(dimension), " from ", NameOf(carrier));
    LastingMarks marks(watched_);
    std::array<Run, 2> runs = pair;
    // Confirm may have used the first kWaryLayouts values, and a mover that got this far has passed
    // those by chance. So kRepeats further values are tried.
    for (int seed = 0;; ++seed) {
      if (!watched_.Differ(runs[0], runs[1])) return false;
      ASSIGN_OR_RETURN(runs, lab_.WithFiles(watched_, runs));
      marks.Add(runs);
      if (marks.empty() || seed == kWaryLayouts + kRepeats) return !marks.empty();
      const uint64_t value =
          by_system ? kSystemValue : lab_.source().Varied(carrier, kFirstFreshSeed + seed);
      ASSIGN_OR_RETURN(runs, PairWith(pair, carrier, value, purpose, by_system ? seed : 0));
    }
  }

  absl::Status DropMovers() {
    std::vector<Cause> kept;
    for (const Cause& cause : causes_) {
      ASSIGN_OR_RETURN(const bool mover, OnlyMoves(*cause.dimension, cause.runs));
      // A dimension that the check held cannot be why its runs differed, even if the output follows
      // it.
      if (!mover && lab_.source().varied.contains(*cause.dimension)) kept.push_back(cause);
    }
    causes_ = std::move(kept);
    return absl::OkStatus();
  }

  Lab& lab_;
  const WatchedJob& watched_;
  const SearchHints& hints_;
  Dimensions likely_;
  Conditions base_;
  bool quick_ = false;
  std::vector<Cause> causes_;
  // The dimensions that were shown only to disturb something else.
  Dimensions movers_;
  // Set once two runs under identical conditions have differed.
  std::optional<Cause> unsteady_;
  // A difference that could not be confirmed. It is the result if no cause is found.
  std::optional<Cause> unexplained_;
};

}  // namespace

std::string Cause::Evidence(std::string_view name) const {
  if (!dimension) return why_unknown;
  if (steady_runs != 0) {
    return absl::StrCat("runs under identical conditions differ, but ", steady_runs,
                        " agreed once ", name, " was held fully still");
  }
  if (changed_runs != 0) {
    return absl::StrCat("the output changed in ", changed_runs, " of ", kSystemTries,
                        " runs that left ", name, " to the system, and in none that held it");
  }
  if (repeats == 0)
    return absl::StrCat("the output followed ", name, " again, as in earlier repeats");
  return absl::StrCat("the output followed ", name, " in ", repeats, " repeats",
                      layouts != 0 ? absl::StrCat(", under ", layouts, " heap layouts") : "");
}

absl::StatusOr<std::vector<Cause>> FindCauses(Lab& lab, const WatchedJob& watched,
                                              const std::array<Conditions, 2>& witnesses,
                                              const std::array<Conditions, 2>& controlled,
                                              const SearchHints& hints) {
  return Search(lab, watched, hints).Find(witnesses, controlled);
}

}  // namespace lockstep::engine::explain
