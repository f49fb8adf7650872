#pragma once

// Calling a server, for clients and workers alike.

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grpcpp/channel.h"
#include "proto/service.grpc.pb.h"

namespace lockstep {

// A connection to a server, with its token. Threads may share it. Error messages are written for
// users.
struct Endpoint {
  std::unique_ptr<grpc::ClientContext> NewCall(
      absl::Duration timeout = absl::InfiniteDuration()) const;
  absl::Status ToStatus(const grpc::Status& status) const;

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request,
                                absl::Duration timeout = absl::InfiniteDuration()) const {
    Response response;
    Stub stub(channel);
    const grpc::Status status = (stub.*method)(NewCall(timeout).get(), request, &response);
    if (!status.ok()) return ToStatus(status);
    return response;
  }

  absl::StatusOr<std::vector<std::string>> FindMissingBlobs(std::span<const std::string> ids) const;

  // `produce` passes the content of each blob to the function that it is given.
  using BlobSink = absl::FunctionRef<absl::Status(std::string_view)>;
  absl::Status WriteBlobs(absl::FunctionRef<absl::Status(BlobSink)> produce) const;

  // Passes on each piece of each blob, in order. A chunk of a file is one piece.
  absl::Status ReadBlobs(std::span<const std::string> ids, BlobSink consume) const;

  std::shared_ptr<grpc::Channel> channel;
  // The server's name in error messages.
  std::string name;
  std::string token;
};

// Whether the error is temporary, so that the same call may succeed a little later.
bool IsOutage(const absl::Status& status);

}  // namespace lockstep
