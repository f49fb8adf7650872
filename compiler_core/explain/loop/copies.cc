#include "compiler_core/explain/loop/copies.h"

#include <algorithm>
#include <functional>

#include "base/status_macros.h"

namespace lockstep::engine::explain {
namespace {

// Lists on the stack are told apart by the equal words between them.
constexpr uint64_t kStackGap = 4 * kWord;
constexpr size_t kMostListsTried = 4;
// This many carriers are taken from each end of a list. A loop begins at one end, and a list that
// has grown has had its front copied.
constexpr std::ptrdiff_t kOfEachEnd = 8;

// Words that differ between the runs and lie near each other.
class Stretch {
 public:
  Stretch(const std::array<Memory, 2>& states, const PivotPlaces& pivot)
      : states_(states), pivot_(pivot) {}

  void Add(uint64_t address, std::array<uint64_t, 2> words) {
    end_ = address + kWord;
    const bool is_pointer = IsObject(0, words[0]);
    if (is_pointer != IsObject(1, words[1])) has_other_shape_ = true;
    if (!is_pointer) return;
    has_pivot_ |= pivot_.Holds(0, words[0]) || pivot_.Holds(1, words[1]);
    list_.push_back({address, words[0], pivot_.Translated(words[1], 1)});
  }

  uint64_t end() const { return end_; }

  // Begins the next stretch.
  void MoveTo(std::vector<List>& lists) {
    const bool is_permuted = std::ranges::is_permutation(list_, list_, {}, &loop::Carrier::value,
                                                         &loop::Carrier::replacement);
    if (has_pivot_ && !has_other_shape_ && is_permuted) lists.push_back(list_);
    list_.clear();
    has_pivot_ = has_other_shape_ = false;
  }

 private:
  bool IsObject(int side, uint64_t word) const {
    return word >= loop::kRegistersEnd && !states_[side].From(word).empty();
  }

  const std::array<Memory, 2>& states_;
  const PivotPlaces& pivot_;
  List list_;
  uint64_t end_ = 0;
  bool has_pivot_ = false;
  bool has_other_shape_ = false;
};

// The carrier as the run `side` has it.
loop::Carrier Of(int side, const loop::Carrier& carrier, const PivotPlaces& pivot) {
  if (side == 0) return carrier;
  return {carrier.address, pivot.Translated(carrier.replacement), pivot.Translated(carrier.value)};
}

// The writes with which one run fills a list.
struct Filling {
  int side = 0;
  // How many accesses before the loop they begin.
  uint32_t age = 0;
  List carriers;
};

// Returns the oldest first. A word may have had one run's value all along, as when only the other
// run swaps a pair. The later of the two writes is the one that made them differ.
absl::StatusOr<std::vector<Filling>> FindFillings(const LoopRunner& runner, const LoopStart& start,
                                                  std::vector<List> lists) {
  std::array<LoopTrial, 2> trials = {{{start.searches[0]}, {start.searches[1]}}};
  size_t count = 0;
  for (List& list : lists) {
    if (std::ssize(list) > 2 * kOfEachEnd)
      list.erase(list.begin() + kOfEachEnd, list.end() - kOfEachEnd);
    list.resize(std::min(list.size(), loop::Carrier::kMost - count));
    for (const loop::Carrier& carrier : list) {
      for (int side = 0; side < 2; ++side)
        trials[side].search.carriers[count] = Of(side, carrier, start.pivot);
      ++count;
    }
  }
  ASSIGN_OR_RETURN(const std::vector<Run> runs,
                   runner.Try(trials, "see when a loop's list is filled"));
  const std::array logs = {ReadLog(*runs[0], start.searches[0].process),
                           ReadLog(*runs[1], start.searches[1].process)};
  std::vector<Filling> fillings;
  if (logs[0] == nullptr || logs[1] == nullptr) return fillings;
  count = 0;
  for (const List& list : lists) {
    std::array<Filling, 2> sides = {{{0}, {1}}};
    for (const loop::Carrier& carrier : list) {
      const auto age = [&](int side) {
        return start.searches[side].last - logs[side]->written_after[count];
      };
      for (int side = 0; side < 2; ++side) {
        if (logs[side]->written_after[count] == 0 || age(side) > age(1 - side)) continue;
        sides[side].carriers.push_back(Of(side, carrier, start.pivot));
        sides[side].age = std::max(sides[side].age, age(side));
      }
      ++count;
    }
    Filling& larger = sides[sides[1].carriers.size() > sides[0].carriers.size() ? 1 : 0];
    if (!larger.carriers.empty()) fillings.push_back(std::move(larger));
  }
  std::ranges::stable_sort(fillings, std::greater(), &Filling::age);
  fillings.resize(std::min(fillings.size(), kMostListsTried));
  return fillings;
}

}  // namespace

std::vector<List> FindLists(const std::array<Memory, 2>& states, const PivotPlaces& pivot) {
  std::vector<List> lists;
  Stretch stretch(states, pivot);
  for (const auto& [start, bytes] : states[0].regions) {
    if (start < loop::kRegistersEnd || bytes == states[1].From(start)) continue;
    const uint64_t shift = pivot.Holds(0, start) ? pivot.Translated(start) - start : 0;
    const bool is_stack = start == states[0].stack;
    for (uint64_t address = start; address < start + bytes.size(); address += kWord) {
      const std::array words = {states[0].WordAt(address), states[1].WordAt(address + shift)};
      if (!words[0] || !words[1] || pivot.Translated(*words[0]) == words[1]) continue;
      if (is_stack && address > stretch.end() + kStackGap) stretch.MoveTo(lists);
      stretch.Add(address, {*words[0], *words[1]});
    }
    stretch.MoveTo(lists);
  }
  return lists;
}

absl::StatusOr<Copier> FindCopier(const LoopRunner& runner, const LoopStart& start,
                                  std::vector<List> lists) {
  // The writes to the pivot cannot be stepped through, since its pages are protected.
  const auto is_in_pivot = [&](const List& list) { return start.pivot.Holds(0, list[0].address); };
  Copier unknown{.has_older_list = std::erase_if(lists, is_in_pivot) != 0};
  if (lists.empty()) return unknown;
  ASSIGN_OR_RETURN(const std::vector<Filling> fillings, FindFillings(runner, start, lists));
  for (const Filling& filling : fillings) {
    LoopTrial trial{start.searches[filling.side]};
    trial.search.step = trial.search.last - filling.age;
    std::ranges::copy(filling.carriers, trial.search.carriers.begin());
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     runner.Try({&trial, 1}, "fill a loop's list in the other order"));
    const std::vector<loop::Access> accesses = ReadAccesses(*runs[0], trial.search.process);
    if (accesses.size() != trial.search.last || accesses.back() != start.accesses[1 - filling.side])
      continue;
    const auto stack_at = [&](uint32_t write) {
      return ReadStack(
          LoopFile(*runs[0], loop::kStackFile, trial.search.process, loop::kWriteStop + write));
    };
    if (stack_at(1).empty()) return Copier{stack_at(0), /*has_older_list=*/true};
    return Copier{FromLoopOutward(stack_at(1), stack_at(2), /*is_same_run=*/true)};
  }
  return unknown;
}

}  // namespace lockstep::engine::explain
