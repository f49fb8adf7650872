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

// The checks that have been submitted and have not finished. Each request stays in the database
// until its result is stored, so that a restarted server can resume it. Threads may share it.
class Submissions {
 public:
  Submissions(Store& store, Queue& queue, Dispatcher& dispatcher, const Config& config,
              const Log& log)
      : store_(store), queue_(queue), dispatcher_(dispatcher), config_(config), log_(log) {}
  ~Submissions() { Stop(); }

  // Resumes the checks that an earlier server left unfinished. Call it before any Submit, or it
  // would start the submitted check a second time.
  absl::Status Resume();
  // Lets checks enter the queue. Call it once the server's worker has started, because a check that
  // finds no worker fails.
  void Open() ABSL_LOCKS_EXCLUDED(mutex_);
  // Stops the unfinished checks, and leaves them in the database for the next server.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

  absl::StatusOr<int64_t> Submit(const v1::SubmitCheckRequest& submission,
                                 const std::string& submitter);
  // Returns false if no such check is in progress.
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
