#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "proto/endpoint.h"
#include "proto/files.h"

namespace lockstep::client {

struct Tree {
  // Includes the folders above the root. Each regular file has the ids of its chunks.
  FileList files;
  // Sentences about files that were left out and that the user may miss.
  std::vector<std::string> warnings;
};

// Lists the files to upload: everything below `root` that git does not ignore, and whatever matches
// `inputs`, which are globs relative to `directory`. Ignored folders are listed, but empty. A tree
// that `server` would refuse as too large is refused here, from the sizes of its files and before
// any of them is read.
absl::StatusOr<Tree> ReadTree(const Endpoint& server, const std::string& root,
                              const std::string& directory, std::span<const std::string> inputs,
                              std::span<const std::string> environment,
                              const std::atomic<bool>& interrupted);

}  // namespace lockstep::client
