#pragma once

// A gap is something that a check could not see, redo or compare. Gaps are stored and reported as
// they are found, so the engine uses the protocol's own message for them.

#include <set>
#include <string>
#include <string_view>

#include "proto/check.pb.h"

namespace lockstep::engine {

using Gap = v1::Gap;

// A gap that could hide a difference in an output. `what` is a clause, such as "the command called
// 127.0.0.1:4226", and `remedy` an instruction, such as "stop the daemon".
Gap HidingGap(Gap::Kind kind, std::string_view what, std::string_view remedy = "");

// A gap that is worth knowing of, but cannot hide a difference in an output.
Gap HarmlessGap(Gap::Kind kind, std::string_view what, std::string_view remedy = "");

// "a, b, c and 4 more".
std::string SomeOf(const std::set<std::string>& names);

}  // namespace lockstep::engine
