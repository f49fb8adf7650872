#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// Makes an empty folder below `top` for the tree to appear in, and returns it. The folders around
// it link to the tree's real neighbours, so that a path such as ../include still works. `suffix`
// is added to the tree's own name.
absl::StatusOr<std::string> MakeTreePlace(const std::string& tree, const std::string& top,
                                          std::string_view suffix);

// Replaces the path `from` by `to` wherever it stands whole in `text`, as in -I/from/include.
std::string ReplacePath(std::string_view text, std::string_view from, std::string_view to);

}  // namespace lockstep
