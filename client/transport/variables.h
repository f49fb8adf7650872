#pragma once

#include <span>
#include <string>
#include <vector>

namespace lockstep::client {

// Those of `environment` that go to a server: the list in docs/remote.md, and any in `named`.
std::vector<std::string> TravellingVariables(std::span<const std::string> environment,
                                             std::span<const std::string> named);

// Whether NAME=VALUE differs from one call to the next. Such a variable is part of a local
// compile's cache key only if the compile reads it.
bool IsFleetingVariable(const std::string& variable);

}  // namespace lockstep::client
