#include "compiler_core/model/observation.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace lockstep::engine {

std::set<std::string> DifferingArtifacts(std::span<const Observation> runs) {
  std::set<std::string> names;
  for (const Observation& run : runs) {
    std::vector<std::pair<std::string, Artifact>> odd;
    std::ranges::set_symmetric_difference(runs[0].artifacts, run.artifacts,
                                          std::back_inserter(odd));
    for (auto& [name, artifact] : odd) names.insert(std::move(name));
  }
  return names;
}

bool Agree(std::span<const Observation> runs) {
  return std::ranges::none_of(runs, &Observation::succeeded) ||
         (std::ranges::all_of(runs, &Observation::succeeded) && DifferingArtifacts(runs).empty());
}

}  // namespace lockstep::engine
