#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace lockstep::client {

struct NewSuite {
  std::string name;
  // Its table, as it was written.
  std::string text;
};

// Adds a suite to the lockstep.toml in `directory`, or makes that file. An empty name or command is
// chosen by the files in the folder. What the file held stays, and a mistake in it is an error.
absl::StatusOr<NewSuite> AddSuite(std::string name, std::span<const std::string> command,
                                  const std::string& directory);

}  // namespace lockstep::client
