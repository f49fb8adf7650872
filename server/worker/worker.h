#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/log.h"
#include "proto/endpoint.h"
#include "server/worker/sandbox.h"

namespace lockstep::server {

// Leases and runs tasks on threads of its own, for as long as it exists. While the server is
// unreachable, it keeps retrying. Threads may share it.
class Worker {
 public:
  struct Settings {
    // If empty, the host's name is used.
    std::string name;
    // How many tasks run at once. Zero means half the cores, and at least two.
    uint64_t slots = 0;
    bool own = false;
  };

  Worker(Endpoint server, std::shared_ptr<const Sandbox> sandbox, const Settings& settings,
         Log log);
  // Gives its unfinished tasks back to the server.
  ~Worker();

  // An error once the server has permanently refused this worker, as for a revoked token.
  absl::Status status() const ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Duration IdleTime() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void Work() ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<v1::Lease> Take() ABSL_LOCKS_EXCLUDED(mutex_);

  const Endpoint server_;
  const std::shared_ptr<const Sandbox> sandbox_;
  const Log log_;
  v1::LeaseRequest request_;
  std::atomic<bool> stopping_ = false;

  mutable absl::Mutex mutex_;
  std::set<grpc::ClientContext*> calls_ ABSL_GUARDED_BY(mutex_);
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  bool is_cut_off_ ABSL_GUARDED_BY(mutex_) = false;
  int busy_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_work_ ABSL_GUARDED_BY(mutex_);

  std::vector<std::thread> threads_;
};

}  // namespace lockstep::server
