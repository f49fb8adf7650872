#pragma once

#include <atomic>
#include <functional>

#include "absl/status/status.h"
#include "compiler_core/engine.h"
#include "proto/check.pb.h"

namespace lockstep::server {

// The engine's entry points, as functions so that tests can replace them with a script.
// compiler_core/engine.h describes each. All are called from several threads at once.
struct Engine {
  std::function<absl::Status(const v1::CheckRequest&)> validate;
  std::function<v1::Check(const v1::CheckRequest&, engine::CheckSink&,
                          const std::atomic<bool>& cancelled)>
      run;
  std::function<v1::Check(const v1::Check&, const v1::CheckRequest&, engine::CheckSink&,
                          const std::atomic<bool>& cancelled)>
      explain;
  std::function<absl::StatusOr<engine::Compiled>(const v1::CompileRequest&, engine::CheckSink&,
                                                 const std::atomic<bool>& cancelled)>
      compile;
};

}  // namespace lockstep::server
