#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "proto/endpoint.h"
#include "proto/files.h"

namespace lockstep::client {

struct Tree {
  // With the folders above the root. Regular files have their content.
  FileList files;
  // What was left out that the user may miss.
  std::vector<std::string> warnings;
};

// All below `root` that git does not ignore, and what matches `inputs`, which are globs from
// `directory`. Ignored folders stay, but empty. A tree that `server` would refuse as too large is
// refused here, by the sizes of its files and before any of them is read.
absl::StatusOr<Tree> ReadTree(const Endpoint& server, const std::string& root,
                              const std::string& directory, std::span<const std::string> inputs,
                              std::span<const std::string> environment,
                              const std::atomic<bool>& interrupted);

}  // namespace lockstep::client
