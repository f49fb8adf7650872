#pragma once

#include <string>
#include <string_view>

namespace lockstep::engine {

// Replaces the path `from` by `to` wherever it stands whole in `text`, as in -I/from/include.
std::string ReplacePath(std::string_view text, std::string_view from, std::string_view to);

}  // namespace lockstep::engine
