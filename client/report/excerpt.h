#pragma once

#include <string>
#include <string_view>

namespace lockstep::client {

// The first few changes of a unified diff, in at most a dozen short lines.
std::string DiffExcerpt(std::string_view diff);

// A compiler's message, with the middle of a long one left out. Compilers put the error first, and
// Python and make put it last.
std::string MessageExcerpt(std::string_view message);

}  // namespace lockstep::client
