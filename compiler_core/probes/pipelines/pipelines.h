#pragma once

// The built-in pipelines: commands that compile a source file to a target's binary, for a check
// that names a source and no command. Each is a shell script with one tool on each line, so every
// tool is traced as a stage. For k.ll and sm_90 the tools are opt, sed, llc and ptxas, and the
// output is k.sm_90.cubin. probe.toml lists the kinds of source.
//
// This folder also has the rest of the code that the workflows need for particular compilers:
// passes.h for `lockstep reduce`, and survey.h for `lockstep doctor`.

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

// If a tool is missing, the error message gives the command that installs it.
absl::StatusOr<Pipeline> PipelineFor(const PipelineRequest& request);

}  // namespace lockstep::engine
