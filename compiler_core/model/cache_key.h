#pragma once

#include <set>
#include <string>
#include <string_view>

namespace lockstep::engine {

// The names of the parts in which two cache keys differ. A stored key has a line "NAME: DIGEST" for
// each of its parts, if its probe knows them, and then one named "key".
std::set<std::string> DifferingKeyParts(std::string_view first, std::string_view second);

}  // namespace lockstep::engine
