#pragma once

#include <optional>
#include <string_view>

#include "compiler_core/binary/comparison.h"
#include "compiler_core/binary/part.h"

namespace lockstep::engine::binary {

// Nothing if the listings agree. `items` is as in View.
std::optional<Comparison> CompareListings(const Listing& first, const Listing& second,
                                          std::string_view items, std::string_view heading);

}  // namespace lockstep::engine::binary
