#pragma once

#include <atomic>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "compiler_core/engine.h"
#include "proto/compile.pb.h"

namespace lockstep::engine {

// A compile as the user would have run it, with nothing varied or held still. It runs in a private
// view and is traced, so that its inputs and its effects are known before any is made real.
struct PlainRun {
  // The run as a check lists it, with `compared` as its outputs.
  v1::Run Listed() const;

  // The verdict is not set yet.
  v1::CompileResult result;
  // The products that a check has to compare, by absolute path. "-" is standard output.
  std::map<std::string, v1::Output> compared;
  std::string temporary_folder;
  absl::Time start;
  double seconds = 0;
  double cpu_seconds = 0;
};

// `check` is the request with which the same command will be checked.
absl::StatusOr<PlainRun> RunPlainly(const v1::CompileRequest& compile,
                                    const v1::CheckRequest& check, CheckSink& sink,
                                    const std::atomic<bool>& cancelled);

// Adds the outputs that the command names, so that their folders get private layers.
void AddNamedOutputs(const v1::CompileRequest& compile, v1::CheckRequest& request);

// A glob that matches this path alone.
std::string LiteralGlob(std::string_view path);

}  // namespace lockstep::engine
