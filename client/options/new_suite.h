#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace lockstep::client {

struct NewSuite {
  std::string name;
  // The TOML table that was appended.
  std::string text;
};

// Appends a suite to the lockstep.toml in `directory`, and creates that file if there is none. An
// empty name or command is guessed from the project's files: its build system, or a Python compiler
// or test runner that a probe knows. The file's earlier content is kept byte for byte. If that
// content is invalid or already has a suite of this name, nothing is written.
absl::StatusOr<NewSuite> AddSuite(std::string name, std::span<const std::string> command,
                                  const std::string& directory);

}  // namespace lockstep::client
