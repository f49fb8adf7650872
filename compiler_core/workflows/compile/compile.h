#pragma once

#include <atomic>
#include <optional>

#include "absl/status/statusor.h"
#include "compiler_core/engine.h"
#include "proto/compile.pb.h"

namespace lockstep::engine {

// Compiles on this machine's files, in a private view, and checks the artifacts. Their content goes
// to `sink`. NOT_FOUND means that the compiler is missing.
absl::StatusOr<Compiled> Compile(const v1::CompileRequest& request, CheckSink& sink,
                                 const std::atomic<bool>& cancelled);

}  // namespace lockstep::engine
