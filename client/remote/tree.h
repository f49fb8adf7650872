#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/files.h"

namespace lockstep {

struct Tree {
  // With the folders above the root. Regular files have their content.
  FileList files;
  // What was left out that the user may miss.
  std::vector<std::string> warnings;
};

// All below `root` that git does not ignore, and what matches `inputs`, which are globs from
// `directory`. Ignored folders stay, but empty.
absl::StatusOr<Tree> ReadTree(const std::string& root, const std::string& directory,
                              std::span<const std::string> inputs,
                              std::span<const std::string> environment);

}  // namespace lockstep
