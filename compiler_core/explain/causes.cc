#include "compiler_core/explain/causes.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/explain/marks.h"

namespace lockstep {
namespace {

constexpr int kRepeats = 3;
// Enough that a coin passes for a cause less than once in 10,000 searches.
constexpr int kWaryRepeats = 7;
constexpr int kWaryLayouts = 7;
constexpr double kQuickSeconds = 0.3;
// Fresh conditions to try while nothing has differed yet, and after all found causes are pinned.
constexpr int kMostSeeds = 12;
constexpr int kQuietSeeds = 1;
constexpr int kQuickQuietSeeds = 4;
// Beyond the indexes that a check's own runs use.
constexpr int kFirstFreshSeed = 1001;

// Whether changing `mover` can change what `carrier` gives the command, with no fault of its own.
bool Moves(Dimension mover, Dimension carrier) {
  using enum Dimension;
  if (carrier == kHeap) return mover >= kHashSeed && mover != kFileTime && mover != kHeap;
  return mover == kThreads && (carrier == kProcessId || carrier == kTime || carrier == kRandom);
}

class Search {
 public:
  Search(Lab& lab, const Subject& subject) : lab_(lab), subject_(subject) {}

  absl::StatusOr<std::vector<Cause>> Find(const std::array<Conditions, 2>& witnesses,
                                          const std::array<Conditions, 2>& controlled) {
    base_ = controlled[0];
    const Trial opening[] = {
        {{subject_.job, base_}}, {{subject_.job, base_}, 1}, {{subject_.job, controlled[1]}}};
    ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(opening, "repeat identical conditions"));
    quick_ = runs[0]->seconds < kQuickSeconds;
    Steady(runs[0], runs[1]);

    RETURN_IF_ERROR(Examine(controlled[1]));
    for (int seed = 0, quiet = 0; seed < kMostSeeds && !unsteady_; ++seed) {
      if (!causes_.empty() && quiet++ == (quick_ ? kQuickQuietSeeds : kQuietSeeds)) break;
      RETURN_IF_ERROR(Examine(lab_.source().Controlled(kFirstFreshSeed + seed)));
    }
    for (const Conditions& witness : witnesses) {
      if (causes_.empty() && !unsteady_) RETURN_IF_ERROR(ExamineSystemChoices(witness));
    }
    if (Found(Dimension::kThreads)) RETURN_IF_ERROR(ExamineHeldCarriers());
    if (unsteady_) return std::vector{*unsteady_};
    RETURN_IF_ERROR(DropMovers());
    if (causes_.empty() && unexplained_) return std::vector{*unexplained_};
    return causes_;
  }

 private:
  bool Found(Dimension dimension) const {
    return std::ranges::any_of(causes_,
                               [&](const Cause& cause) { return cause.dimension == dimension; });
  }

  // Two runs under identical conditions. Once such a pair differs, no experiment means anything.
  bool Steady(const Run& first, const Run& second) {
    if (!unsteady_ && subject_.Differ(first, second)) {
      unsteady_ = {.runs = {first, second},
                   .evidence = "two runs under identical conditions differ"};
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
                       lab_.Try(subject_.job, batch, "change some dimensions and pin the rest"));
      for (size_t i = 0; i < runs.size(); ++i) known[wanted[i]] = runs[i];
      wanted = NextProbes(known);
    }
    // The heap first: once it is known to be a cause, what only moves it is quickly dismissed.
    for (const bool heap : {true, false}) {
      for (size_t i = 0; i < steps.size() && !unsteady_; ++i) {
        if ((steps[i] == Dimension::kHeap) == heap && known.contains(i) && known.contains(i + 1) &&
            subject_.Differ(known[i], known[i + 1])) {
          RETURN_IF_ERROR(Confirm(steps[i], {known[i], known[i + 1]}));
        }
      }
    }
    return absl::OkStatus();
  }

  // Splits each stretch of the walk whose ends differ, into as many parts as can run at once.
  std::vector<size_t> NextProbes(const std::map<size_t, Run>& known) const {
    std::vector<size_t> wanted;
    for (auto low = known.begin(), high = std::next(low); high != known.end(); low = high++) {
      if (!subject_.Differ(low->second, high->second)) continue;
      const size_t length = high->first - low->first;
      const size_t parts = std::min<size_t>(length, lab_.width() + 1);
      for (size_t part = 1; part < parts; ++part)
        wanted.push_back(low->first + length * part / parts);
    }
    return wanted;
  }

  absl::StatusOr<std::array<Run, 2>> PairWith(const std::array<Run, 2>& pair, Dimension dimension,
                                              uint64_t value, const std::string& purpose) {
    const Conditions both[] = {pair[0]->conditions.With(dimension, value),
                               pair[1]->conditions.With(dimension, value)};
    ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(subject_.job, both, purpose));
    return std::array{runs[0], runs[1]};
  }

  absl::Status Confirm(Dimension dimension, const std::array<Run, 2>& pair) {
    if (Found(dimension)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool mover, OnlyMoves(dimension, pair));
    if (mover) return absl::OkStatus();
    const std::string purpose = absl::StrCat("confirm ", NameOf(dimension));
    const Conditions third[] = {
        pair[0]->conditions.With(dimension, lab_.source().Varied(dimension, kFirstFreshSeed))};
    ASSIGN_OR_RETURN(const std::vector<Run> other, lab_.Try(subject_.job, third, purpose));
    // If a third value gives no third outcome, there may be just two, which agree by chance.
    const bool few_outcomes =
        !subject_.Differ(other[0], pair[0]) || !subject_.Differ(other[0], pair[1]);
    const bool other_layouts =
        dimension != Dimension::kHeap && base_[Dimension::kHeap] != kSystemValue;

    const int repeats = few_outcomes && !other_layouts ? kWaryRepeats : kRepeats;
    std::vector<Trial> trials;
    for (int repeat = 1; repeat < repeats; ++repeat) {
      for (const Run& run : pair) trials.push_back({{subject_.job, run->conditions}, repeat});
    }
    ASSIGN_OR_RETURN(const std::vector<Run> again, lab_.Try(trials, purpose));
    for (size_t i = 0; i < again.size(); ++i) {
      if (!Steady(pair[i % 2], again[i])) return absl::OkStatus();
    }

    Cause cause{dimension, pair, absl::StrCat("the output followed it in ", repeats, " repeats")};
    if (other_layouts) {
      const int layouts = few_outcomes ? kWaryLayouts : 1;
      ASSIGN_OR_RETURN(const bool holds, HoldsUnderOtherLayouts(pair, layouts, purpose));
      if (!holds) {
        unexplained_ = {.runs = pair,
                        .evidence = absl::StrCat("the output followed ", NameOf(dimension),
                                                 " under one heap layout but not under another")};
        return absl::OkStatus();
      }
      absl::StrAppend(&cause.evidence, ", under ", layouts + 1, " heap layouts");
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
        if (subject_.Differ(pair[side], moved[side]))
          RETURN_IF_ERROR(Confirm(Dimension::kHeap, {pair[side], moved[side]}));
      }
      if (!subject_.Differ(moved[0], moved[1])) return false;
    }
    return true;
  }

  // What the system chooses cannot be repeated, so it has to differ often where ours never does.
  absl::Status ExamineSystemChoices(const Conditions& witness) {
    constexpr int kTries = 6;
    for (const Dimension dimension : lab_.source().varied) {
      if (witness[dimension] != kSystemValue) continue;
      std::vector<Trial> trials;
      for (int repeat = 0; repeat < kTries; ++repeat) {
        trials.push_back({{subject_.job, base_}, repeat});
        trials.push_back({{subject_.job, base_.With(dimension, kSystemValue)}, repeat});
      }
      ASSIGN_OR_RETURN(
          const std::vector<Run> runs,
          lab_.Try(trials, absl::StrCat("leave ", NameOf(dimension), " to the system")));
      std::vector<Run> differing;
      for (size_t i = 0; i < runs.size(); i += 2) {
        if (!Steady(runs[0], runs[i])) return absl::OkStatus();
        if (subject_.Differ(runs[0], runs[i + 1])) differing.push_back(runs[i + 1]);
      }
      if (std::ssize(differing) >= kRepeats) {
        causes_.push_back(
            {dimension,
             {runs[0], differing[0]},
             absl::StrCat("the output changed in ", differing.size(), " of ", kTries,
                          " runs that left it to the system, and in none that held it")});
      }
    }
    return absl::OkStatus();
  }

  // Held ids, clocks and random numbers are handed out in the order in which processes come.
  absl::Status ExamineHeldCarriers() {
    for (const Dimension carrier : AllDimensions()) {
      if (!Moves(Dimension::kThreads, carrier) || lab_.source().varied.contains(carrier) ||
          base_[carrier] == kSystemValue)
        continue;
      RETURN_IF_ERROR(
          Examine(base_.With(carrier, lab_.source().Varied(carrier, kFirstFreshSeed + 1))));
    }
    return absl::OkStatus();
  }

  // A longer path moves the heap, and so seems to be a cause wherever the heap is one. A true
  // cause leaves a mark of its own, which stays whatever the carrier does.
  absl::StatusOr<bool> OnlyMoves(Dimension dimension, const std::array<Run, 2>& pair) {
    for (const Cause& cause : causes_) {
      const Dimension carrier = *cause.dimension;
      std::vector<std::array<Run, 2>> pairs = {pair};
      // Confirming may have used the first values, and a mover gets this far by passing those.
      for (int seed = 0; Moves(dimension, carrier) && seed < kWaryLayouts + kRepeats; ++seed) {
        const uint64_t value = lab_.source().Varied(carrier, kFirstFreshSeed + seed);
        ASSIGN_OR_RETURN(pairs.emplace_back(), PairWith(pair, carrier, value,
                                                        absl::StrCat("tell ", NameOf(dimension),
                                                                     " from ", NameOf(carrier))));
        if (LeavesMark(subject_, pairs)) continue;
        movers_.insert(dimension);
        unexplained_ = {
            .runs = pair,
            .evidence = absl::StrCat(NameOf(dimension), " changes the output only by way of ",
                                     NameOf(carrier), ", which was held")};
        return true;
      }
    }
    return false;
  }

  absl::Status DropMovers() {
    std::vector<Cause> kept;
    for (const Cause& cause : causes_) {
      ASSIGN_OR_RETURN(const bool mover, OnlyMoves(*cause.dimension, cause.runs));
      // What was held still did not make the runs differ, whatever other values of it show.
      if (!mover && lab_.source().varied.contains(*cause.dimension)) kept.push_back(cause);
    }
    causes_ = std::move(kept);
    return absl::OkStatus();
  }

  Lab& lab_;
  const Subject& subject_;
  Conditions base_;
  bool quick_ = false;
  std::vector<Cause> causes_;
  Dimensions movers_;
  std::optional<Cause> unsteady_;
  std::optional<Cause> unexplained_;
};

}  // namespace

absl::StatusOr<std::vector<Cause>> FindCauses(Lab& lab, const Subject& subject,
                                              const std::array<Conditions, 2>& witnesses,
                                              const std::array<Conditions, 2>& controlled) {
  return Search(lab, subject).Find(witnesses, controlled);
}

}  // namespace lockstep
