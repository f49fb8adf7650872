#pragma once

#include <initializer_list>
#include <string>

#include "proto/service.grpc.pb.h"
#include "server/rpc/hub.h"

namespace lockstep::server {

struct Caller {
  // Whether the caller may explain or cancel the check.
  bool MayControl(const v1::Check& check) const {
    return role == v1::Token::ADMIN || check.submitter() == name;
  }

  // The name of the caller's token. Empty for the server's owner.
  std::string name;
  v1::Token::Role role = v1::Token::ADMIN;
};

// Authenticates and authorises the calls of one listener, and turns their results into gRPC
// statuses.
class Gate {
 public:
  // A private listener is one that only the server's owner can reach.
  Gate(Hub& hub, bool is_private) : hub_(hub), is_private_(is_private) {}

  // Runs `body` if the caller has one of `roles`. An empty list admits only the server's owner.
  grpc::Status Serve(const grpc::ServerContext* context,
                     std::initializer_list<v1::Token::Role> roles,
                     absl::FunctionRef<absl::Status(const Caller&)> body) const;

 private:
  absl::StatusOr<Caller> Identify(const grpc::ServerContext& context,
                                  std::initializer_list<v1::Token::Role> roles) const;

  Hub& hub_;
  const bool is_private_;
};

// Moves a result into a response.
template <typename Message>
absl::Status Answer(absl::StatusOr<Message> result, Message* response) {
  if (!result.ok()) return result.status();
  *response = *std::move(result);
  return absl::OkStatus();
}

}  // namespace lockstep::server
