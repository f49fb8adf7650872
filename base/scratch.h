#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace lockstep {

// A check's private temporary folder, outside the source tree. The destructor removes it. The owner
// holds a lock on a file inside, so if the process is killed, the next check can tell that the
// folder is abandoned and remove it.
class Scratch {
 public:
  // Runs can see the folder's name, so it is derived from `seed` to make them repeatable. If that
  // name is taken, another is used.
  static absl::StatusOr<std::unique_ptr<Scratch>> Create(const std::string& tree, uint64_t seed);
  ~Scratch() { RemoveTree(path_); }

  const std::string& path() const { return path_; }

  // Returns an error if the disk is nearly full, since a run's files may then have been truncated.
  absl::Status CheckSpace() const;

 private:
  explicit Scratch(std::string path) : path_(std::move(path)) {}

  std::string path_;
  UniqueFd lock_;
};

}  // namespace lockstep
