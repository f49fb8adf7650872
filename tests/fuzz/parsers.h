#pragma once

#include <map>
#include <string>
#include <string_view>

namespace lockstep {

// Each parser of others' bytes, by the name of its folder in inputs/. One aborts if a promise
// breaks.
const std::map<std::string, void (*)(std::string_view)>& FuzzedParsers();

}  // namespace lockstep
