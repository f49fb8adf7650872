#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::binary {

// Runs `command` with the name of one in-memory file for each of `inputs` appended, and with no
// variable but PATH. Returns its standard output, or nothing if it fails or is stopped for taking
// too long. `command[0]` is a path.
std::optional<std::string> RunFilter(std::vector<std::string> command,
                                     const std::vector<std::string_view>& inputs,
                                     std::string_view search_path,
                                     std::chrono::milliseconds time_limit);

}  // namespace lockstep::engine::binary
