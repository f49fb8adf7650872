#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace lockstep::engine {

// Translates a path as a run saw it into the path that the user knows.
//
// When the build path is varied, or there is no mount namespace, the run sees `tree` at
// `shown_tree`. That is the tree's own path below a mirror of the root folder, perhaps with a
// suffix. For example, /src/app may appear as /tmp/mirror/src/app-1f2e, and its neighbour /src/lib
// as /tmp/mirror/src/lib. Paths outside the mirror are returned unchanged.
inline std::string UnmovedPath(std::string_view path, std::string_view shown_tree,
                               std::string_view tree) {
  if (IsWithin(path, shown_tree)) return absl::StrCat(tree, path.substr(shown_tree.size()));
  const std::string_view mirror = shown_tree.substr(0, shown_tree.rfind(tree));
  if (!mirror.empty() && IsWithin(path, mirror)) path.remove_prefix(mirror.size());
  return std::string(path);
}

}  // namespace lockstep::engine
