#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace lockstep::engine {

// The user's path for a path that a run saw. A moved tree lies at its own path below a mirror of
// the root folder, perhaps with a suffix: /src/app can be /tmp/mirror/src/app-1f2e.
inline std::string UnmovedPath(std::string_view path, std::string_view shown_tree,
                               std::string_view tree) {
  if (IsWithin(path, shown_tree)) return absl::StrCat(tree, path.substr(shown_tree.size()));
  const std::string_view mirror = shown_tree.substr(0, shown_tree.rfind(tree));
  if (!mirror.empty() && IsWithin(path, mirror)) path.remove_prefix(mirror.size());
  return std::string(path);
}

}  // namespace lockstep::engine
