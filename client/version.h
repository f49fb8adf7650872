#pragma once

#include <string_view>

namespace lockstep::client {

inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace lockstep::client
