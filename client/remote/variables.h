#pragma once

#include <span>
#include <string>
#include <vector>

namespace lockstep {

// Those of `environment` that go to a server: the list in docs/remote.md, and any in `named`.
std::vector<std::string> TravellingVariables(std::span<const std::string> environment,
                                             std::span<const std::string> named);

// For a compile on this machine: all but those that differ from one call to the next, and mean
// nothing to a compiler.
std::vector<std::string> SteadyVariables(std::span<const std::string> environment);

}  // namespace lockstep
