#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/engine.h"
#include "server/store.h"

namespace grpc {
class Channel;
class Server;
}  // namespace grpc

namespace lockstep {

class CheckService;

// The service and the standard health service, ready for calls.
class Server {
 public:
  // Listens on a Unix socket that only this user can open, or nowhere if `socket_path` is empty.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Engine engine, std::unique_ptr<Store> store,
                                                       const std::string& socket_path = "");
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Cancels running checks, waits until they are stored, and removes the socket.
  ~Server();

  // A channel for a client in this process.
  std::shared_ptr<grpc::Channel> Connect();

 private:
  Server(Engine engine, std::unique_ptr<Store> store);

  std::unique_ptr<Store> store_;
  std::unique_ptr<CheckService> service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace lockstep
