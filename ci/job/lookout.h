#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "ci/build.h"

namespace lockstep::ci {

// While a job builds, looks out for a reason to stop it: a signal, the deadline, a `cancel`
// comment, a push, or the pull request's end. Threads may share it.
class Lookout {
 public:
  struct Times {
    // A comment before this is about an earlier job.
    absl::Time asked;
    // The id of the comment that asked, if one did: a forge's times are in whole seconds.
    int64_t comment = 0;
    absl::Duration timeout;
    absl::Duration poll;
  };

  // `forge` is for this alone.
  Lookout(std::unique_ptr<Forge> forge, Pin pin, Times times, const std::atomic<bool>& interrupted);
  ~Lookout();

  const std::atomic<bool>& stopped() const { return stopped_; }
  // Why, once it is stopped.
  std::optional<CommitStatus> ending() const;

 private:
  void Watch();
  absl::StatusOr<std::optional<CommitStatus>> AskForge();

  const std::unique_ptr<Forge> forge_;
  const Pin pin_;
  const Times times_;
  const std::atomic<bool>& interrupted_;
  std::atomic<bool> stopped_ = false;
  mutable absl::Mutex mutex_;
  std::optional<CommitStatus> ending_ ABSL_GUARDED_BY(mutex_);
  absl::Notification dismissed_;
  std::thread thread_;
};

}  // namespace lockstep::ci
