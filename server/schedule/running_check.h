#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "compiler_core/engine.h"
#include "proto/check.pb.h"
#include "proto/service.pb.h"
#include "server/engine.h"
#include "server/store/recording.h"
#include "server/store/store.h"

namespace lockstep::server {

// One check that runs on its own thread and writes its result to the store. Threads may share it.
class RunningCheck final : private engine::CheckSink {
 public:
  struct Update {
    // The latest progress, unless it has been given out already.
    std::optional<v1::Progress> progress;
    bool finished = false;
  };

  // An error if the engine refuses the request or the store cannot take it; then nothing has run.
  static absl::StatusOr<std::unique_ptr<RunningCheck>> Start(const Engine& engine, Store& store,
                                                             const v1::CheckRequest& request);
  // Like the above, but explains a stored check. If that ends in ERROR, the stored check is left
  // unchanged.
  static absl::StatusOr<std::unique_ptr<RunningCheck>> Start(
      const Engine& engine, Store& store, const v1::ExplainCheckRequest& request);
  // Waits until the check has ended.
  ~RunningCheck() override;

  int64_t id() const { return id_; }

  // Makes the check end as ERROR with `reason` as its summary, unless the engine has returned
  // or has stored a failing verdict.
  void Cancel(std::string_view reason) ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits for new progress or for the end of the check, for at most `timeout`.
  Update NextUpdate(absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits until the engine has returned and the result is stored.
  const v1::Check& Wait() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  RunningCheck(std::unique_ptr<Recording> recording, v1::Check outline);

  void Report(const v1::Progress& progress) override;
  absl::StatusOr<std::string> Keep(std::string_view content) override;
  absl::Status Decided(const v1::Check& check) override;

  void Run(const std::function<v1::Check()>& work, bool store_errors);
  v1::Check Failure(std::string_view reason) const;
  bool HasUpdate() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  std::unique_ptr<Recording> recording_;
  const int64_t id_;
  // What is known of the check from its request alone.
  const v1::Check outline_;
  std::atomic<bool> cancelled_ = false;

  absl::Mutex mutex_;
  std::string cancel_reason_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::Check> decided_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::Progress> progress_ ABSL_GUARDED_BY(mutex_);
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  v1::Check result_;  // Written once, before `finished_` is set.

  std::thread thread_;
};

}  // namespace lockstep::server
