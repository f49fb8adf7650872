#include "compiler_core/model/finding.h"

namespace lockstep::engine {
namespace {

std::set<std::string> NamesIn(const Change& change) {
  std::set<std::string> names;
  for (const std::string& flag : change.arguments) names.insert(flag.substr(0, flag.find('=')));
  for (const auto& [name, value] : change.variables) names.insert(name);
  return names;
}

}  // namespace

bool Cure::IsLike(const Cure& other) const {
  return (runs == 0) == (other.runs == 0) && NamesIn(change) == NamesIn(other.change);
}

}  // namespace lockstep::engine
