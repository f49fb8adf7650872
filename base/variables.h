#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace lockstep {

using Variables = std::map<std::string, std::string, std::less<>>;

// From and to NAME=VALUE entries.
Variables ParseVariables(std::span<const std::string> entries);
std::vector<std::string> ListVariables(const Variables& variables);

}  // namespace lockstep
