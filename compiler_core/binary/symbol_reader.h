#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace lockstep::engine::binary {

// A line for each offset and each function that is inlined there, innermost first: the offset, the
// function, the line and the file, with tabs between them.
std::string ListPlaces(const std::string& module, std::span<const uint64_t> offsets);

}  // namespace lockstep::engine::binary
