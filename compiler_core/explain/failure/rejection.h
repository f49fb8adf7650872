#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::explain {

// The first lines of `code` for which `printed` has an error, each as "NAME:LINE: text". `name` is
// the file's base name. Knows the diagnostics of nvcc, GCC and clang.
std::vector<std::string> RejectedLines(std::string_view printed, std::string_view name,
                                       std::string_view code);

}  // namespace lockstep::engine::explain
