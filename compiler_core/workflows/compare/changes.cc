#include "compiler_core/workflows/compare/changes.h"

#include <algorithm>
#include <climits>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/edit_script.h"
#include "compiler_core/trace/divergence.h"

namespace lockstep::engine {
namespace {

using Names = std::vector<std::string_view>;
// By subject, how many of its first steps are the same in all runs. An absent subject never varies.
using SteadySteps = absl::flat_hash_map<std::string_view, size_t>;

std::string_view NameAt(const v1::Unit& unit, int step) {
  return unit.strings(static_cast<int>(unit.stage_names(step)));
}
std::string_view SubjectAt(const v1::Unit& unit, int step) {
  return unit.strings(static_cast<int>(unit.stage_subjects(step)));
}

absl::flat_hash_map<std::string_view, std::vector<uint64_t>> DigestsBySubject(
    const v1::Unit& unit) {
  absl::flat_hash_map<std::string_view, std::vector<uint64_t>> digests;
  for (int step = 0; step < unit.stage_digests_size(); ++step)
    digests[SubjectAt(unit, step)].push_back(unit.stage_digests(step));
  return digests;
}

// A subject counts as varying only if its last digest does, since a later stage may erase a
// difference.
SteadySteps FindSteadySteps(const std::vector<const v1::Unit*>& runs) {
  SteadySteps steady;
  if (runs.size() == 1) return steady;
  const auto first = DigestsBySubject(*runs[0]);
  for (size_t run = 1; run < runs.size(); ++run) {
    auto other = DigestsBySubject(*runs[run]);
    for (const auto& [subject, own] : first) {
      const std::vector<uint64_t>& theirs = other[subject];
      if (!theirs.empty() && theirs.back() == own.back()) continue;
      const size_t alike = std::ranges::mismatch(own, theirs).in1 - own.begin();
      size_t& count = steady.try_emplace(subject, alike).first->second;
      count = std::min(count, alike);
    }
  }
  return steady;
}

PassTrace AsPassTrace(const v1::Unit& unit, SteadySteps left = {}) {
  PassTrace trace{.strings = {unit.strings().begin(), unit.strings().end()}};
  for (int i = 0; i < unit.stage_digests_size(); ++i) {
    if (const auto limit = left.find(SubjectAt(unit, i)); limit != left.end()) {
      if (limit->second == 0) continue;
      --limit->second;
    }
    trace.steps.push_back({unit.stage_names(i), unit.stage_subjects(i), static_cast<uint32_t>(i),
                           unit.stage_depths(i), unit.stage_digests(i), unit.stage_digests(i)});
  }
  return trace;
}

// The passes in the order of their first runs. A pass runs again for each function and loop, so
// later runs say nothing about the pipeline.
Names PassesOf(const v1::Unit& unit) {
  Names names;
  absl::flat_hash_set<std::string_view> seen;
  for (int step = 0; step < unit.stage_digests_size(); ++step) {
    if (unit.stage_depths(step) != 0 && seen.insert(NameAt(unit, step)).second)
      names.push_back(NameAt(unit, step));
  }
  return names;
}

void AddPassChanges(const v1::Unit& first, const v1::Unit& second, v1::Comparison::Unit& result) {
  const std::array all = {PassesOf(first), PassesOf(second)};
  std::array<Names, 2> common;
  for (const int side : {1, 0}) {
    const absl::flat_hash_set<std::string_view> others(all[1 - side].begin(), all[1 - side].end());
    for (size_t i = 0; i < all[side].size(); ++i) {
      if (others.contains(all[side][i])) {
        common[side].push_back(all[side][i]);
      } else {
        result.add_passes(
            side == 0 ? absl::StrCat(all[0][i], " no longer runs")
                      : absl::StrCat(all[1][i], " now runs",
                                     i == 0 ? " first" : absl::StrCat(", after ", all[1][i - 1])));
      }
    }
  }
  const auto& [before, now] = common;
  for (const Edit& edit : FindEdits(before, now)) {
    for (size_t at = edit.second_begin; at < edit.second_end; ++at) {
      const auto was = std::ranges::find(before, now[at]);
      const auto here = now.begin() + static_cast<ptrdiff_t>(at);
      const auto overtaken = std::find_first_of(here + 1, now.end(), before.begin(), was);
      const auto overtaker =
          std::find_first_of(std::make_reverse_iterator(here), now.rend(), was + 1, before.end());
      if (overtaken != now.end()) {
        result.add_passes(absl::StrCat(now[at], " now runs before ", *overtaken));
      } else if (overtaker != now.rend()) {
        result.add_passes(absl::StrCat(now[at], " now runs after ", *overtaker));
      }
    }
  }
}

void AddRepeats(const v1::Unit& first, const v1::Unit& second, const Divergence& place,
                v1::Comparison::Unit& result) {
  const auto count = [&](const v1::Unit& unit) {
    int times = 0;
    for (int step = 0; step < unit.stage_digests_size(); ++step)
      times += NameAt(unit, step) == place.stage && SubjectAt(unit, step) == place.subject ? 1 : 0;
    return times;
  };
  if (const std::array times = {count(first), count(second)};
      times[0] != times[1] && times[0] != 0 && times[1] != 0)
    result.add_passes(
        absl::StrCat(place.stage, " now runs ", times[1], " times there, not ", times[0]));
}

}  // namespace

std::optional<v1::Comparison::Unit> ChangesOfUnit(
    const std::array<std::vector<const v1::Unit*>, 2>& sides) {
  const v1::Unit& first = *sides[0][0];
  const v1::Unit& second = *sides[1][0];
  SteadySteps steady = FindSteadySteps(sides[0]);
  for (const auto& [subject, count] : FindSteadySteps(sides[1])) {
    size_t& least = steady.try_emplace(subject, count).first->second;
    least = std::min(least, count);
  }
  v1::Comparison::Unit result;
  AddPassChanges(first, second, result);
  std::optional<Divergence> place =
      LastingDivergence(AsPassTrace(first, steady), AsPassTrace(second, steady));
  if (place) AddRepeats(first, second, *place, result);
  for (const std::vector<const v1::Unit*>& runs : sides) {
    for (size_t run = 1; run < runs.size() && !place && !steady.empty(); ++run) {
      place = LastingDivergence(AsPassTrace(*runs[0]), AsPassTrace(*runs[run]));
      result.set_nondeterministic(place.has_value());
    }
  }
  if (!place) return result.passes().empty() ? std::nullopt : std::optional(result);
  result.set_stage(place->stage);
  if (!place->subject.empty()) result.set_detail("on " + place->subject);
  return result;
}

}  // namespace lockstep::engine
