#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lockstep::client {

// "; did you mean 'runs'?" if `word` looks like a slip for one of `known`. Otherwise empty.
std::string DidYouMean(std::string_view word, std::span<const std::string> known);

}  // namespace lockstep::client
