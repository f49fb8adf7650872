#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "proto/service.pb.h"
#include "server/schedule/dispatcher.h"
#include "server/schedule/running_check.h"

namespace lockstep::server {

// Runs the work that is cancelled when its caller disconnects: checks on the server's own files,
// and explanations. Threads may share it.
class LocalChecks {
 public:
  // Sends an event to the caller, or nothing if it is given null. Returns whether the caller is
  // still connected.
  using Send = absl::FunctionRef<bool(const v1::CheckEvent*)>;

  LocalChecks(const Engine& engine, Store& store, Dispatcher& dispatcher)
      : engine_(engine), store_(store), dispatcher_(dispatcher) {}

  absl::Status Run(const v1::CheckRequest& request, Send send);
  absl::Status Explain(const v1::ExplainCheckRequest& request, Send send);

  // Returns false if no such check is running here.
  bool Cancel(int64_t id) ABSL_LOCKS_EXCLUDED(mutex_);
  bool empty() ABSL_LOCKS_EXCLUDED(mutex_);
  // Refuses new checks, cancels the running ones, and waits until their results are stored.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  template <typename Request>
  absl::Status Perform(const Engine& engine, const Request& request, Send send)
      ABSL_LOCKS_EXCLUDED(mutex_);

  const Engine& engine_;
  Store& store_;
  Dispatcher& dispatcher_;

  absl::Mutex mutex_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<int64_t, std::shared_ptr<RunningCheck>> running_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::server
