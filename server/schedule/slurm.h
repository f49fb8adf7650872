#pragma once

#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "server/schedule/queue.h"
#include "server/store/store.h"

namespace lockstep::server {

// Keeps as many Slurm jobs as the queue has work for. Each runs one worker, under a token that has
// the job's name and lasts as long. A job that is requeued, preempted or out of time is to the
// queue just a lost worker.
class Slurm {
 public:
  // Takes over the jobs of an earlier server on this database. `environment` is the server's own,
  // and `secrets` are its files, which the nodes may see too.
  static absl::StatusOr<std::unique_ptr<Slurm>> Start(const Config& config,
                                                      const std::vector<std::string>& environment,
                                                      std::vector<std::string> secrets,
                                                      Store& store, Queue& queue, const Log& log);
  // Cancels its jobs.
  ~Slurm();

 private:
  struct Job {
    std::string id;
    // From squeue, such as "PENDING: Resources".
    std::string state = "PENDING";
    bool has_worked = false;
    // Why its worker was turned away, if it was.
    std::string refusal;
  };

  Slurm(const Config& config, Store& store, Queue& queue, const Log& log)
      : config_(config), slurm_(*config.slurm), store_(store), queue_(queue), log_(log) {}

  void Tend();
  absl::Status Poll();
  absl::Status Submit(const std::set<std::string>& avoided);
  void Cancel(const std::vector<std::string>& names);
  void BackOff(std::string_view trouble);
  std::string Script(const std::string& secret) const;
  absl::StatusOr<std::string> Call(std::vector<std::string> command, std::string_view input = "");

  const Config& config_;
  const SlurmConfig& slurm_;
  Store& store_;
  Queue& queue_;
  const Log& log_;
  std::vector<std::string> environment_;
  std::vector<std::string> secrets_;
  std::string search_path_;
  // Of the names of this database's jobs.
  std::string prefix_;

  // These are the thread's alone. Jobs go by name.
  std::map<std::string, Job> jobs_;
  absl::Time next_poll_ = absl::InfinitePast();
  absl::Time next_submit_ = absl::InfinitePast();
  absl::Time last_wanted_;
  absl::Duration pause_;
  std::string trouble_;

  absl::Notification stopping_;
  std::thread thread_;
};

}  // namespace lockstep::server
