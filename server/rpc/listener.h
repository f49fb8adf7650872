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

// One gRPC server with all services. Those that need tokens and those that do not are kept apart,
// so that trust never hangs on what a connection says of itself.
class Listener {
 public:
  // The addresses are all sockets, or all ports. With none it serves this process alone.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(Hub& hub,
                                                         std::span<const Address> addresses);
  ~Listener();

  // With the port that was chosen for port 0.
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
