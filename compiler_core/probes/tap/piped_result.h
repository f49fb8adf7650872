#pragma once

#include <string_view>

namespace lockstep::engine {

// What goes into a pipe is not seen, so a tap may write it to a passing file of this name as well.
inline constexpr std::string_view kPipedResult = "/lockstep-piped-result";

}  // namespace lockstep::engine
