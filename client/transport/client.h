#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "proto/endpoint.h"

namespace lockstep::client {

// The calls of lockstep.v1.CheckService that take more than one step. Threads may share it.
class Client {
 public:
  using OnProgress = absl::FunctionRef<void(const v1::Progress&)>;

  explicit Client(Endpoint server) : server_(std::move(server)) {}

  const Endpoint& server() const { return server_; }

  // Runs a check to its end. Once `interrupted` is set, cancels it, and still waits for the result.
  absl::StatusOr<v1::Check> RunCheck(const v1::CheckRequest& request, OnProgress on_progress,
                                     const std::atomic<bool>& interrupted) const;

  // Like RunCheck, but explains the pending findings of a stored check.
  absl::StatusOr<v1::Check> ExplainCheck(const v1::ExplainCheckRequest& request,
                                         OnProgress on_progress,
                                         const std::atomic<bool>& interrupted) const;

  // Like RunCheck, but follows a check that has already begun. It reconnects after an outage of the
  // server, and misses no progress.
  absl::StatusOr<v1::Check> WatchCheck(int64_t id, OnProgress on_progress,
                                       const std::atomic<bool>& interrupted) const;

  // Like WatchCheck, but setting `stopped` only ends the watching and leaves the check running.
  absl::StatusOr<v1::Check> ObserveCheck(int64_t id, OnProgress on_progress,
                                         const std::atomic<bool>& stopped) const;

  // Asks for the check to be cancelled, and does not wait. NOT_FOUND if the check is not running.
  absl::Status CancelCheck(int64_t id) const;

  // The id zero means the check that started last.
  absl::StatusOr<v1::Check> GetCheck(int64_t id) const;

  // Visits each check that matches, newest first, without its runs, experiments and findings. Stops
  // at the first error from `visit`.
  absl::Status ListChecks(v1::ListChecksRequest request,
                          absl::FunctionRef<absl::Status(const v1::Check&)> visit) const;

  absl::StatusOr<std::string> ReadBlob(std::string_view id) const;

  // `parts` holds the serialised check under "", and each blob under its id. Returns the new id.
  absl::StatusOr<int64_t> ImportCheck(const std::map<std::string, std::string>& parts) const;

 private:
  absl::StatusOr<v1::Check> Watch(int64_t id, OnProgress on_progress,
                                  const std::atomic<bool>& interrupted, bool cancels) const;

  const Endpoint server_;
};

// Whether the error is temporary, so that the same call may succeed later.
bool IsPassing(const absl::Status& error);

// Repeats `attempt` while the server is unreachable, until two minutes after `heard`, the time of
// the last contact. `attempt` may advance `heard`.
absl::Status WaitOutOutage(absl::FunctionRef<absl::Status()> attempt, const absl::Time& heard,
                           const std::atomic<bool>& interrupted);

}  // namespace lockstep::client
