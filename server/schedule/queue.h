#pragma once

// The queue from which workers lease tasks.
//
// A caller passes a batch of tasks to Run, and blocks until all are done. Workers poll with Take,
// and each gets the first waiting task that it is able to run, under a lease with a random id.
// Every report renews the lease. If a lease expires or is given back, the task waits again and
// later reports under that lease are refused, so each task has at most one result. A worker that
// reports itself unable to do a task is not offered that task again.
//
// The queue lives in memory. After a restart, Submissions queues the checks anew, and old leases
// are unknown.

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
  // The id of the check. Zero for a compile.
  int64_t check = 0;
  std::string submitter;
  std::string command;
  // Whether to wait for new workers once all connected ones have refused a task, instead of
  // failing.
  bool patient = false;
};

// Threads may share it.
class Queue {
 public:
  // Receives a task's progress, its verdict before the explanation, and what it is waiting for.
  using Listener = std::function<void(size_t task, const v1::TaskReport&)>;
  struct Outcome {
    v1::TaskReport report;
    std::string worker;
  };
  // What Slurm needs to know to decide which jobs to submit or cancel.
  struct Demand {
    // The number of tasks that no connected worker took promptly, and whether any task waits at
    // all.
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

  // A slot among the `Config::queue` checks and compiles that are accepted at once. Destroying it
  // frees the slot.
  using Place = std::shared_ptr<void>;
  absl::StatusOr<Place> Admit(bool even_if_full = false) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns when every task is done, when one has failed or cannot be run, or soon after
  // `cancelled` returns true.
  absl::StatusOr<std::vector<Outcome>> Run(Batch batch, const Listener& listener,
                                           const std::function<bool()>& cancelled)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // The worker's side: see WorkerService.
  v1::Lease Take(const v1::LeaseRequest& request, const std::function<bool()>& gone)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Report(const v1::TaskReport& report) ABSL_LOCKS_EXCLUDED(mutex_);

  // Stops leasing the tasks of batches that have not started.
  void Drain() ABSL_LOCKS_EXCLUDED(mutex_);
  bool HasStartedWork() ABSL_LOCKS_EXCLUDED(mutex_);

  bool HasSeenOtherWorkers() ABSL_LOCKS_EXCLUDED(mutex_);
  bool OwnWorkerWorks() ABSL_LOCKS_EXCLUDED(mutex_);
  Demand TakeDemand() ABSL_LOCKS_EXCLUDED(mutex_);
  void NoteRefusal(const v1::Worker& worker, const std::string& reason) ABSL_LOCKS_EXCLUDED(mutex_);
  void SetClusterState(std::string state, bool is_failing) ABSL_LOCKS_EXCLUDED(mutex_);
  v1::ServerStatus Status() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // A task with its scheduling state.
  struct Ticket {
    bool waits() const { return lease.empty() && !done; }

    v1::Task task;
    // The lease's id. Empty while no worker holds the task.
    std::string lease;
    v1::Worker holder;
    absl::Time since;
    absl::Time heard;
    int losses = 0;
    bool done = false;
    // Why workers could not do the task, by worker id.
    std::map<std::string, std::string> refusals;
    // A Slurm worker could not do the task. The nodes are taken to be alike, so more jobs would not
    // help.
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

  // Returns why the worker cannot take the task, or "" if it can.
  std::string Obstacle(const Entry& entry, const Ticket& ticket, const v1::Worker& worker) const;
  // Says in words what the task waits for, such as "a free worker". Sets `hopeless` if every
  // connected worker has refused it and no Slurm job is expected.
  std::string WaitsFor(const Entry& entry, const Ticket& ticket, bool* hopeless = nullptr)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Grant(const v1::Worker& worker, v1::Lease& lease) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Requeues tasks whose lease has expired, fails the batch if a task cannot be placed, and reports
  // what the others wait for.
  void Review(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Requeue(Entry& entry, Ticket& ticket, std::string_view why)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Whether the worker is given tasks. The server's own worker gets none while any other is
  // connected.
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
