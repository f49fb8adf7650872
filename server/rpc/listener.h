#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/address.h"
#include "server/rpc/hub.h"

namespace grpc {
class Channel;
class Server;
class Service;
}  // namespace grpc

namespace lockstep::server {

// One gRPC server with all services. Unix sockets, which need no token, and TCP ports, which do,
// get separate listeners. So trust never depends on what a connection claims about itself.
class Listener {
 public:
  // `addresses` are either all Unix sockets or all TCP ports. If there are none, the listener
  // serves only this process.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(Hub& hub,
                                                         std::span<const Address> addresses);
  ~Listener();

  // The bound addresses. Port 0 is replaced by the port that the system chose.
  const std::vector<std::string>& addresses() const { return addresses_; }
  std::shared_ptr<grpc::Channel> Connect();
  void ReportUnhealthy();

 private:
  Listener() = default;

  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::string> addresses_;
};

}  // namespace lockstep::server
