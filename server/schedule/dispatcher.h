#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "compiler_core/engine.h"
#include "server/schedule/queue.h"
#include "server/store/store.h"

namespace lockstep::server {

// RunCheck and ExplainCheck for a request with a tree, which workers carry out. Threads may share
// it.
class Dispatcher {
 public:
  Dispatcher(Store& store, Queue& queue, const Config& config)
      : store_(store), queue_(queue), config_(config) {}

  // `outline` has the check's id and submitter. An error means that it has no verdict, unless
  // `sink` has heard one.
  absl::StatusOr<v1::Check> Run(const v1::Check& outline, const v1::CheckRequest& request,
                                engine::CheckSink& sink, const std::atomic<bool>& cancelled);
  absl::StatusOr<v1::Check> Explain(const v1::Check& check, const v1::CheckRequest& request,
                                    engine::CheckSink& sink, const std::atomic<bool>& cancelled);

  // Whether workers other than the server's own are to be reckoned with.
  bool ExpectsWorkers();

  // The check in a worker's report, if it can be stored.
  absl::StatusOr<v1::Check> CheckIn(const v1::TaskReport& report);

 private:
  absl::StatusOr<std::vector<v1::Check>> RunTasks(const v1::Check& outline, Batch batch,
                                                  engine::CheckSink& sink,
                                                  const std::atomic<bool>& cancelled);

  Store& store_;
  Queue& queue_;
  const Config& config_;
};

// Overwrites what a worker has no say in.
void TakeIdentity(const v1::Check& outline, v1::Check& check);

}  // namespace lockstep::server
