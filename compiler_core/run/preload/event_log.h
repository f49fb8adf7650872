#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "compiler_core/trace/wire.h"

namespace lockstep::engine::preload {

// Appends an event of this process to the run's event file. `lists` are null-terminated arrays of
// further strings. The function leaves errno alone. It reopens the file each time, since the
// program could close a descriptor that was kept open.
void Log(wire::Event::Type type, std::array<uint64_t, 4> values,
         std::initializer_list<std::string_view> strings = {},
         std::initializer_list<char* const*> lists = {});

}  // namespace lockstep::engine::preload
