#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/log.h"
#include "proto/work.pb.h"
#include "server/config.h"

namespace lockstep::server {

// The names of the tokens of Slurm's workers begin with this.
inline constexpr std::string_view kClusterPrefix = "lockstep-";

// Tasks that are waited for together.
struct Batch {
  enum class Placement : uint8_t { kAnywhere, kSameKindOfWorker, kDifferentHosts };

  std::vector<v1::Task> tasks;
  Placement placement = Placement::kAnywhere;
  // Zero for a compile.
  int64_t check = 0;
  std::string submitter;
  std::string command;
  // Whether to wait for a worker that is not there yet, once all those present have refused.
  bool patient = false;
};

// Tasks in order of arrival, leased to the workers that ask. It lives in memory: after a restart
// the checks are queued anew, and old leases are unknown. Threads may share it.
class Queue {
 public:
  // Hears of a task's progress, its early verdict, and what it waits for.
  using Listener = std::function<void(size_t task, const v1::TaskReport&)>;
  struct Outcome {
    v1::TaskReport report;
    std::string worker;
  };
  // What a cluster should know.
  struct Demand {
    // Those that no worker at hand has taken within a moment, and whether any waits at all.
    size_t waiting = 0;
    bool any_waits = false;
    // By the name of its token, whether each worker has a task.
    std::map<std::string, bool> busy;
    // The tokens of workers whose task was cancelled since the last call.
    std::set<std::string> interrupted;
    // By token, why a worker was turned away since the last call.
    std::map<std::string, std::string> refused;
    // The names of workers on whose hosts no waiting task can run.
    std::set<std::string> avoided;
  };

  Queue(const Config& config, const Log& log) : config_(config), log_(log) {}

  // A place among the checks and compiles that are taken at once, for as long as it is kept.
  using Place = std::shared_ptr<void>;
  absl::StatusOr<Place> Admit(bool even_if_full = false) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns when every task is done, when one cannot be, or soon after `cancelled` returns true.
  absl::StatusOr<std::vector<Outcome>> Run(Batch batch, const Listener& listener,
                                           const std::function<bool()>& cancelled)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // The worker's side: see WorkerService.
  v1::Lease Take(const v1::LeaseRequest& request, const std::function<bool()>& gone)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Report(const v1::TaskReport& report) ABSL_LOCKS_EXCLUDED(mutex_);

  // Starts no further batch.
  void Drain() ABSL_LOCKS_EXCLUDED(mutex_);
  bool HasStartedWork() ABSL_LOCKS_EXCLUDED(mutex_);

  bool HasSeenOtherWorkers() ABSL_LOCKS_EXCLUDED(mutex_);
  bool OwnWorkerWorks() ABSL_LOCKS_EXCLUDED(mutex_);
  Demand TakeDemand() ABSL_LOCKS_EXCLUDED(mutex_);
  void NoteRefusal(const v1::Worker& worker, const std::string& reason) ABSL_LOCKS_EXCLUDED(mutex_);
  void SetClusterState(std::string state, bool is_failing) ABSL_LOCKS_EXCLUDED(mutex_);
  v1::ServerStatus Status() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Ticket {
    bool waits() const { return lease.empty() && !done; }

    v1::Task task;
    // Empty while no worker has it.
    std::string lease;
    v1::Worker holder;
    absl::Time since;
    absl::Time heard;
    int losses = 0;
    bool done = false;
    // By worker, what it lacks.
    std::map<std::string, std::string> refusals;
    // The cluster's nodes are all alike, so more of them would not help.
    bool refused_by_cluster = false;
    std::string announced;
    v1::TaskReport result;
  };
  struct Entry {
    Batch batch;
    std::vector<Ticket> tickets;
    bool started = false;
    absl::Status failure;
    std::vector<std::pair<size_t, v1::TaskReport>> news;
    absl::CondVar changed;
  };
  struct Presence {
    v1::Worker worker;
    absl::Time heard;
  };

  // Why the worker cannot have the task. Empty if it can.
  std::string Obstacle(const Entry& entry, const Ticket& ticket, const v1::Worker& worker) const;
  // Sets `hopeless` if every worker at hand has refused.
  std::string WaitsFor(const Entry& entry, const Ticket& ticket, bool* hopeless = nullptr)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Grant(const v1::Worker& worker, v1::Lease& lease) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Review(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Requeue(Entry& entry, Ticket& ticket, std::string_view why)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Works(const v1::Worker& worker) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetLostWorkers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint32_t TasksOf(const std::string& worker) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Config& config_;
  const Log& log_;
  std::atomic<uint64_t> places_ = 0;

  absl::Mutex mutex_;
  absl::CondVar work_ready_;
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Presence> workers_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> interrupted_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::string> refused_ ABSL_GUARDED_BY(mutex_);
  bool cluster_fails_ ABSL_GUARDED_BY(mutex_) = false;
  std::string cluster_state_ ABSL_GUARDED_BY(mutex_);
  bool seen_others_ ABSL_GUARDED_BY(mutex_) = false;
  bool draining_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace lockstep::server
