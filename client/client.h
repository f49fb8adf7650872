#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/check.pb.h"
#include "proto/service.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace lockstep {

// Calls lockstep.v1.CheckService, without showing gRPC's headers to its users. Errors are
// sentences for users. Threads may share it.
class Client {
 public:
  // `name` is what errors call the server.
  Client(const std::shared_ptr<grpc::Channel>& channel, std::string name);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Refuses another user's socket, since a request carries the caller's environment.
  static absl::StatusOr<std::unique_ptr<Client>> Dial(std::string_view address);

  // Runs a check to its end. Once `interrupted` is set, cancels it, and still waits for the result.
  absl::StatusOr<v1::Check> RunCheck(const v1::CheckRequest& request,
                                     absl::FunctionRef<void(const v1::Progress&)> on_progress,
                                     const std::atomic<bool>& interrupted);

  // The same, for the pending findings of a stored check.
  absl::StatusOr<v1::Check> ExplainCheck(const v1::ExplainCheckRequest& request,
                                         absl::FunctionRef<void(const v1::Progress&)> on_progress,
                                         const std::atomic<bool>& interrupted);

  // Zero is the check that started last.
  absl::StatusOr<v1::Check> GetCheck(int64_t id);

  // Visits every check, newest first, without its runs, experiments and findings. Stops at the
  // first error from `visit`.
  absl::Status ListChecks(absl::FunctionRef<absl::Status(const v1::Check&)> visit);

  absl::StatusOr<std::string> ReadBlob(std::string_view id);

  absl::StatusOr<v1::Comparison> CompareChecks(const v1::CompareChecksRequest& request);

  // `parts` holds the serialised check under "", and each blob under its id. Returns the new id.
  absl::StatusOr<int64_t> ImportCheck(const std::map<std::string, std::string>& parts);

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace lockstep
