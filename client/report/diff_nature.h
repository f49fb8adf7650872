#pragma once

#include <string_view>

namespace lockstep::client {

// "the order of lines" or "names", if that is all in which two whole texts differ. Otherwise empty.
std::string_view OnlyDifference(std::string_view first, std::string_view second);

// The same from their unified diff, which shows less of them.
std::string_view OnlyDifference(std::string_view diff);

}  // namespace lockstep::client
