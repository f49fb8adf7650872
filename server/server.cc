#include "server/server.h"

#include <sys/stat.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/service.h"
#include "server/socket_path.h"

namespace lockstep {
namespace {

constexpr int kLargestRequest = 16 << 20;
// How long clients get to read their results once the server is stopping.
constexpr std::chrono::seconds kGracePeriod(2);

absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(grpc::ServerBuilder& builder,
                                                     const std::string& path) {
  ASSIGN_OR_RETURN(const UniqueFd turn, ClaimSocketPath(path));
  // gRPC decodes percent signs in an address, and unlinks the socket when it shuts down.
  builder.AddListeningPort(absl::StrCat("unix:", absl::StrReplaceAll(path, {{"%", "%25"}})),
                           grpc::InsecureServerCredentials());
  // A chmod after binding would leave a moment in which others could connect.
  const mode_t mask = umask(S_IXUSR | S_IRWXG | S_IRWXO);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  umask(mask);
  if (server == nullptr) return absl::UnknownError(absl::StrCat("cannot listen on ", path));
  return server;
}

}  // namespace

Server::Server(Engine engine, std::unique_ptr<Store> store)
    : store_(std::move(store)),
      service_(std::make_unique<CheckService>(std::move(engine), *store_)) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Engine engine, std::unique_ptr<Store> store,
                                                      const std::string& socket_path) {
  [[maybe_unused]] static const bool health = (grpc::EnableDefaultHealthCheckService(true), true);
  std::unique_ptr<Server> server(new Server(std::move(engine), std::move(store)));
  grpc::ServerBuilder builder;
  builder.RegisterService(server->service_.get());
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  if (socket_path.empty()) {
    server->server_ = builder.BuildAndStart();
    if (server->server_ == nullptr) return absl::InternalError("cannot start the service");
  } else {
    ASSIGN_OR_RETURN(server->server_, Listen(builder, socket_path));
  }
  server->server_->GetHealthCheckService()->SetServingStatus(v1::CheckService::service_full_name(),
                                                             true);
  return server;
}

Server::~Server() {
  if (server_ == nullptr) return;
  server_->GetHealthCheckService()->Shutdown();
  service_->Stop();
  server_->Shutdown(std::chrono::system_clock::now() + kGracePeriod);
}

std::shared_ptr<grpc::Channel> Server::Connect() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return server_->InProcessChannel(arguments);
}

}  // namespace lockstep
