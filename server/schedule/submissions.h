#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "proto/service.pb.h"
#include "server/schedule/dispatcher.h"

namespace lockstep::server {

// The checks that have been submitted and have not finished. Their requests are in the database
// until their results are, so the next server goes on with them. Threads may share it.
class Submissions {
 public:
  Submissions(Store& store, Queue& queue, Dispatcher& dispatcher, const Config& config,
              const Log& log)
      : store_(store), queue_(queue), dispatcher_(dispatcher), config_(config), log_(log) {}
  ~Submissions() { Stop(); }

  // Takes on those that an earlier server left. It has to come before any Submit, or it would
  // start that check a second time.
  absl::Status Resume();
  // No check enters the queue before this, since one that finds no worker there fails.
  void Open() ABSL_LOCKS_EXCLUDED(mutex_);
  // Leaves the unfinished ones to the next server.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

  absl::StatusOr<int64_t> Submit(const v1::SubmitCheckRequest& submission,
                                 const std::string& submitter);
  // False if it is not among them.
  bool Cancel(int64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

  // The stored progress after event number `after`. If there is none yet, it waits a moment.
  absl::StatusOr<std::vector<v1::CheckEvent>> Events(int64_t id, int64_t after)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  class Carrier;

  // `decided` is the failing verdict that an earlier server stored.
  void Start(v1::Check outline, v1::CheckRequest request, Queue::Place place,
             std::optional<v1::Check> decided = std::nullopt) ABSL_LOCKS_EXCLUDED(mutex_);
  std::shared_ptr<Carrier> Find(int64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

  Store& store_;
  Queue& queue_;
  Dispatcher& dispatcher_;
  const Config& config_;
  const Log& log_;

  absl::Mutex mutex_;
  bool is_open_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<int64_t, std::shared_ptr<Carrier>> carriers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::server
