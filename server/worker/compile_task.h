#pragma once

// A client's compile, as a task runs it inside the sandbox.
//
// The compile sees the client's files and the worker's toolchain. The result says which of its
// assumptions are about which, so that the client can send what was missing and can tell whether
// its own compiler would have done the same.

#include <atomic>
#include <string>
#include <vector>

#include "proto/work.pb.h"
#include "server/engine.h"

namespace lockstep::server {

// `environment` is the worker's own. NOT_FOUND means that this worker lacks the compiler, which
// another may have.
absl::StatusOr<engine::Compiled> CompileForClient(const Engine& engine, const v1::Task& task,
                                                  const std::vector<std::string>& environment,
                                                  engine::CheckSink& sink,
                                                  const std::atomic<bool>& cancelled);

}  // namespace lockstep::server
