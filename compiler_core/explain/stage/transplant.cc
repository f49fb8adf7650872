#include "compiler_core/explain/stage/transplant.h"

#include "absl/strings/str_cat.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine::explain {
namespace {

constexpr size_t kMostUnits = 6;

}  // namespace

bool Transplanter::InputsMatter(const std::array<Run, 2>& runs, std::array<int, 2> processes) {
  const Unit reader(runs[0]->trace, processes[0]);
  const std::string name = reader.Name(whole_.directory);
  const std::string key = absl::StrCat(name, "\n", reader.Tool());
  // Only a few units are tried, and a "yes" is final. A "no" is tested again, since inputs that
  // were harmless in one pair of runs may not be in the next.
  const auto known = answers_.find(key);
  if (known != answers_.end() ? known->second : answers_.size() >= kMostUnits) return true;

  bool& matter = answers_[key] = true;
  const std::optional<UnitJob> unit = IsolateUnit(whole_, runs, processes);
  if (!unit || unit->written.empty() || unit->jobs[0]->inputs.empty()) return true;
  const Conditions conditions = lab_.source().Controlled(0);
  const Trial trials[] = {{{unit->jobs[0], conditions}}, {{unit->jobs[1], conditions}}};
  const auto result =
      lab_.Try(trials, absl::StrCat("see whether the differing inputs of ", name, " matter"));
  if (!result.ok() || !result->front()->succeeded()) return true;
  const WatchedJob watched = unit->AsWatchedJob(0, whole_.directory, unit->written);
  matter = watched.outputs(*result->front()).size() < unit->written.size() ||
           watched.Differ(result->front(), result->back());
  return matter;
}

}  // namespace lockstep::engine::explain
