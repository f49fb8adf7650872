#pragma once

#include <string>
#include <string_view>

namespace lockstep::engine {

// Replaces the path `from` by `to` wherever `text` has it as a whole path or as the start of one.
// With `from` = "/src/app", that is so in "-I/src/app/include", but not in "/src/app2" or
// "/old/src/app".
std::string ReplacePath(std::string_view text, std::string_view from, std::string_view to);

}  // namespace lockstep::engine
