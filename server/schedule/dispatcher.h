#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "compiler_core/engine.h"
#include "server/schedule/queue.h"
#include "server/store/store.h"

namespace lockstep::server {

// Runs or explains a check that has an uploaded tree. It splits the request into tasks, waits for
// workers to do them, and merges their results. What a worker reports is untrusted, so it is
// validated first. Threads may share it.
class Dispatcher {
 public:
  Dispatcher(Store& store, Queue& queue, const Config& config)
      : store_(store), queue_(queue), config_(config) {}

  // `outline` has the check's id and submitter. After an error the check has no verdict, unless
  // `sink.Decided` was called with one.
  absl::StatusOr<v1::Check> Run(const v1::Check& outline, const v1::CheckRequest& request,
                                engine::CheckSink& sink, const std::atomic<bool>& cancelled);
  absl::StatusOr<v1::Check> Explain(const v1::Check& check, const v1::CheckRequest& request,
                                    engine::CheckSink& sink, const std::atomic<bool>& cancelled);

  // Whether workers other than the server's own have connected, or may do so later.
  bool ExpectsWorkers();

  // Returns the check in a worker's report, or an error if it is malformed or lacks a blob.
  absl::StatusOr<v1::Check> ValidatedCheck(const v1::TaskReport& report);

 private:
  absl::StatusOr<std::vector<v1::Check>> RunTasks(const v1::Check& outline, Batch batch,
                                                  engine::CheckSink& sink,
                                                  const std::atomic<bool>& cancelled);

  Store& store_;
  Queue& queue_;
  const Config& config_;
};

// Copies into `check` the fields that a worker must not choose, such as the id, the submitter and
// the request.
void CopyTrustedFields(const v1::Check& outline, v1::Check& check);

}  // namespace lockstep::server
