#include "compiler_core/judge/tally.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine {
namespace {

// The nodes of each unit, by a key that pairs units across runs. Names repeat and order varies, so
// the key is the unit's tool, name and outputs, and then the number of earlier units with the same.
using Units = std::map<std::pair<std::string, int>, std::vector<int>>;

Units KeyUnits(const RunRecord& run, const OutputRules& rules, const std::string& directory) {
  Units units;
  std::map<std::string, int> seen;
  for (auto& [root, stages] : StagesByUnit(run.trace)) {
    const Unit unit(run.trace, root);
    const InProcessCompile* compile = unit.in_process();
    // An in-process compile that gave no result does not count as a unit.
    if (compile != nullptr ? compile->writes.empty() : rules.sources_only()) continue;
    std::string key = absl::StrCat(unit.Tool(), "\n", unit.Name(directory));
    if (compile != nullptr) {
      key = rules.program_names().Of(compile->program);
    } else if (unit.IsCompilation()) {
      for (const int stage : stages) {
        for (const int file : run.trace.processes[stage].writes) {
          if (run.trace.files[file].survives)
            key += "\n" + SteadyPath(run.trace, run.trace.files[file].path, directory);
        }
      }
    }
    const int earlier = seen[key]++;
    units[{key, earlier}] = std::move(stages);
  }
  return units;
}

absl::StatusOr<std::vector<PassTrace>> ReadUnit(const RunTrace& trace,
                                                std::span<const int> stages) {
  std::vector<PassTrace> all;
  for (const int stage : stages) {
    ASSIGN_OR_RETURN(std::vector<PassTrace> traces, ReadPassTraces(trace.node(stage)));
    std::ranges::move(traces, std::back_inserter(all));
  }
  return all;
}

bool SameDigests(const PassTrace& first, const PassTrace& second) {
  return std::ranges::equal(first.steps, second.steps, {}, &PassTrace::Step::exact,
                            &PassTrace::Step::exact);
}

}  // namespace

absl::StatusOr<Tally> TallyRuns(std::span<const Run> runs, const OutputRules& rules,
                                const std::string& directory) {
  std::map<int, Units> units;
  for (int i = 0; i < std::ssize(runs); ++i) {
    if (runs[i]->succeeded()) units[i] = KeyUnits(*runs[i], rules, directory);
  }
  Tally tally;
  if (units.size() < 2) return tally;
  const int first = units.begin()->first;
  const RunTrace& trace = runs[first]->trace;
  for (const auto& [key, stages] : units[first]) {
    if (!std::ranges::all_of(units, [&](const auto& other) { return other.second.contains(key); }))
      continue;
    ASSIGN_OR_RETURN(const std::vector<PassTrace> model, ReadUnit(trace, stages));
    size_t processes = stages.size();
    std::vector<size_t> passes(model.size());
    std::ranges::transform(model, passes.begin(), &PassTrace::stage_count);
    bool noisy = false;
    for (const auto& [index, other] : units) {
      if (index == first) continue;
      processes = std::min(processes, other.at(key).size());
      ASSIGN_OR_RETURN(std::vector<PassTrace> traces, ReadUnit(runs[index]->trace, other.at(key)));
      traces.resize(model.size());
      for (size_t i = 0; i < model.size(); ++i) {
        passes[i] = std::min(passes[i], traces[i].stage_count());
        if (noisy || SameDigests(model[i], traces[i])) continue;
        if (std::optional<Divergence> divergence = FirstDivergence(model[i], traces[i])) {
          const Unit unit(trace, stages[0]);
          tally.noise.push_back(
              {unit.Name(directory), unit.Tool(), *std::move(divergence), {first, index}});
          noisy = true;
        }
      }
    }
    ++tally.units;
    tally.stages += processes;
    for (const size_t count : passes) tally.stages += count;
    tally.untraced += std::ranges::count(passes, 0);
  }
  return tally;
}

}  // namespace lockstep::engine
