#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace lockstep {

// A check's private folder, outside the tree. It goes when the check ends; if the process is
// killed, the next check removes it.
class Scratch {
 public:
  // The name follows from the seed where it is free, since runs can see it.
  static absl::StatusOr<std::unique_ptr<Scratch>> Create(const std::string& tree, uint64_t seed);
  ~Scratch() { RemoveTree(path_); }

  const std::string& path() const { return path_; }

  // An error if the disk is as good as full: a run's files may then be cut short.
  absl::Status CheckSpace() const;

 private:
  explicit Scratch(std::string path) : path_(std::move(path)) {}

  std::string path_;
  UniqueFd lock_;
};

}  // namespace lockstep
