#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/check.pb.h"

namespace lockstep::client {

// Returns the entries of `environment` that are sent to a server: the variables that commonly
// affect a compile (listed in docs/remote.md) unless their names look secret, and those in `named`.
std::vector<std::string> TravellingVariables(std::span<const std::string> environment,
                                             std::span<const std::string> named);

// Cuts the request's environment down to TravellingVariables, plus each secret variable whose
// value occurs in the command or in one of those variables, and so would be sent anyway.
void KeepTravellingVariables(std::span<const std::string> named, v1::CheckRequest& request);

// Whether the variable in NAME=VALUE tends to change from one call to the next, as SHLVL does.
bool IsVolatileVariable(const std::string& variable);

// Whether the variable in NAME=VALUE is part of every local compile's cache key. Any other counts
// only for a compile that reads it.
bool IsAlwaysKeyed(const std::string& variable);
// The names of those variables. A name that ends with * stands for all that begin like it.
std::span<const char* const> AlwaysKeyedNames();

}  // namespace lockstep::client
