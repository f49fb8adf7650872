#include "compiler_core/model/finding.h"

namespace lockstep {
namespace {

std::set<std::string> NamesIn(const Amendment& amendment) {
  std::set<std::string> names;
  for (const std::string& flag : amendment.arguments) names.insert(flag.substr(0, flag.find('=')));
  for (const auto& [name, value] : amendment.variables) names.insert(name);
  return names;
}

}  // namespace

bool Cure::IsLike(const Cure& other) const {
  return (runs == 0) == (other.runs == 0) && NamesIn(amendment) == NamesIn(other.amendment);
}

}  // namespace lockstep
