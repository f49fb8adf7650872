#pragma once

// The commands that take a source file to a target's binary, for a check that gives none.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/variables.h"

namespace lockstep::engine {

struct PipelineRequest {
  // As the user wrote it, relative to `directory` or absolute.
  std::string source;
  std::string directory;
  std::string target;
  const Variables& variables;
  // Where Lockstep's own headers and scripts lie.
  std::string runtime_folder;
};

struct Pipeline {
  std::vector<std::string> command;
  // A glob of the binaries, which it writes into the working directory.
  std::string outputs;
};

// An error for a missing tool has the command that installs it.
absl::StatusOr<Pipeline> PipelineFor(const PipelineRequest& request);

}  // namespace lockstep::engine
