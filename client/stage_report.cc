#include "client/stage_report.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/wording.h"
#include "proto/messages.h"

namespace lockstep {
namespace {

constexpr uint32_t kDeepestIndent = 20;

// Where the other runs depart from one unit of the run that is shown.
struct Departures {
  std::vector<int> lack_unit;
  std::vector<int> have_more_stages;
  // By the stage's index.
  std::map<int, std::vector<int>> lack_stage;
  std::map<int, std::vector<int>> differ;
};

absl::StatusOr<v1::Trace> LoadTrace(const std::string& id, BlobSource blobs) {
  ASSIGN_OR_RETURN(const std::string bytes, blobs(id));
  return ParseTrace(bytes, id);
}

// A stage's name and subject.
using StageKey = std::pair<std::string_view, std::string_view>;

StageKey KeyOf(const v1::Unit& unit, int stage) {
  return {unit.strings(static_cast<int>(unit.stage_names(stage))),
          unit.strings(static_cast<int>(unit.stage_subjects(stage)))};
}

// For each unit of `shown`, its partner in `other`, or null. Names repeat and order varies, so
// equal units pair up first, and the rest in order.
std::vector<const v1::Unit*> PairUnits(const v1::Trace& shown, const v1::Trace& other) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<const v1::Unit*>> unpaired;
  for (const v1::Unit& unit : other.units()) unpaired[{unit.name(), unit.tool()}].push_back(&unit);
  std::vector<const v1::Unit*> partners(shown.units_size());
  for (const bool equal_only : {true, false}) {
    for (int i = 0; i < shown.units_size(); ++i) {
      if (partners[i] != nullptr) continue;
      const v1::Unit& unit = shown.units(i);
      std::vector<const v1::Unit*>& candidates = unpaired[{unit.name(), unit.tool()}];
      const auto found = std::ranges::find_if(candidates, [&](const v1::Unit* candidate) {
        return !equal_only || std::ranges::equal(candidate->stage_digests(), unit.stage_digests());
      });
      if (found == candidates.end()) continue;
      partners[i] = *found;
      candidates.erase(found);
    }
  }
  return partners;
}

// The n-th stage with some name and subject is compared with the n-th such stage of `other`.
void CompareStages(const v1::Unit& shown, const v1::Unit& other, int run, Departures& departures) {
  absl::flat_hash_map<StageKey, std::vector<uint64_t>> remaining;
  for (int i = other.stage_digests_size() - 1; i >= 0; --i) {
    remaining[KeyOf(other, i)].push_back(other.stage_digests(i));
  }
  int paired = 0;
  for (int i = 0; i < shown.stage_digests_size(); ++i) {
    std::vector<uint64_t>& digests = remaining[KeyOf(shown, i)];
    if (digests.empty()) {
      departures.lack_stage[i].push_back(run);
      continue;
    }
    if (digests.back() != shown.stage_digests(i)) departures.differ[i].push_back(run);
    digests.pop_back();
    ++paired;
  }
  if (paired < other.stage_digests_size()) departures.have_more_stages.push_back(run);
}

// "   (differs in runs 1, 3)", or nothing if there are no runs.
std::string Remark(std::string_view what, const std::vector<int>& runs) {
  if (runs.empty()) return "";
  return absl::StrCat("   (", what, runs.size() == 1 ? " run " : " runs ",
                      absl::StrJoin(runs, ", "), ")");
}

std::string Remark(std::string_view what, const std::map<int, std::vector<int>>& runs, int stage) {
  const auto found = runs.find(stage);
  return found == runs.end() ? "" : Remark(what, found->second);
}

void WriteUnit(const v1::Unit& unit, const Departures& departures, std::ostream& out) {
  out << "\nUnit " << OneLine(unit.name());
  if (!unit.tool().empty()) out << " (" << OneLine(unit.tool()) << ")";
  out << Remark("not in", departures.lack_unit)
      << Remark("further stages in", departures.have_more_stages) << "\n";
  for (int i = 0; i < unit.stage_digests_size(); ++i) {
    const auto [name, subject] = KeyOf(unit, i);
    const std::string remarks =
        Remark("differs in", departures.differ, i) + Remark("not in", departures.lack_stage, i);
    const std::string indent(size_t{2} * std::min(unit.stage_depths(i), kDeepestIndent), ' ');
    out << absl::StrFormat("%c %016x  %s%s%s%s%s\n", remarks.empty() ? ' ' : '!',
                           unit.stage_digests(i), indent, OneLine(name),
                           subject.empty() ? "" : " on ", OneLine(subject), remarks);
  }
}

absl::Status WriteRuns(const v1::Check& check, const std::vector<int>& traced, BlobSource blobs,
                       std::ostream& out) {
  const std::string& shown_id = check.runs(traced[0]).trace();
  ASSIGN_OR_RETURN(const v1::Trace shown, LoadTrace(shown_id, blobs));
  std::vector<Departures> departures(shown.units_size());
  std::vector<int> have_more_units;
  for (const int run : traced) {
    if (check.runs(run).trace() == shown_id) continue;
    ASSIGN_OR_RETURN(const v1::Trace other, LoadTrace(check.runs(run).trace(), blobs));
    const std::vector<const v1::Unit*> partners = PairUnits(shown, other);
    int paired = 0;
    for (int i = 0; i < shown.units_size(); ++i) {
      if (partners[i] == nullptr) {
        departures[i].lack_unit.push_back(run);
      } else {
        CompareStages(shown.units(i), *partners[i], run, departures[i]);
        ++paired;
      }
    }
    if (paired < other.units_size()) have_more_units.push_back(run);
  }
  const std::string& target = check.runs(traced[0]).target();
  out << "\nStages of run " << traced[0] << (target.empty() ? "" : " for " + OneLine(target))
      << ", compared with " << Counted(traced.size() - 1, "other run")
      << Remark("further units in", have_more_units) << "\n";
  for (int i = 0; i < shown.units_size(); ++i) WriteUnit(shown.units(i), departures[i], out);
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteStageReport(const v1::Check& check, BlobSource blobs, std::ostream& out) {
  std::map<std::string, std::vector<int>> by_target;
  for (int run = 0; run < check.runs_size(); ++run) {
    if (!check.runs(run).trace().empty()) by_target[check.runs(run).target()].push_back(run);
  }
  if (by_target.empty()) out << "\nNo stage digests were stored.\n";
  for (const auto& [target, traced] : by_target)
    RETURN_IF_ERROR(WriteRuns(check, traced, blobs, out));
  return absl::OkStatus();
}

}  // namespace lockstep
