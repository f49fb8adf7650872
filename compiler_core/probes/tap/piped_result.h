#pragma once

#include <string_view>

namespace lockstep::engine {

// The name of the temporary file to which a tap copies a compiler's piped output, so that the
// engine can compare it. See piped_output.h.
inline constexpr std::string_view kPipedResult = "/lockstep-piped-result";

}  // namespace lockstep::engine
