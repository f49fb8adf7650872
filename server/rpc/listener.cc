#include "server/rpc/listener.h"

#include <sys/stat.h>

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/small_file.h"
#include "base/status_macros.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/services.h"
#include "server/rpc/socket_path.h"

namespace lockstep::server {
namespace {

// The limit on a message's size. An in-process server has none.
constexpr int kLargestRequest = 16 << 20;
// With gRPC's synchronous API, each call that waits occupies a thread.
constexpr int kMostThreads = 8000;
// How long clients get to read their results once the server is stopping.
constexpr std::chrono::seconds kGracePeriod(2);

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFor(const Address& address,
                                                                        const Config& config) {
  if (!address.socket.empty() || (config.certificate.empty() && address.is_loopback()))
    return grpc::InsecureServerCredentials();
  if (config.certificate.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("listening on ", address.host,
                     " takes TLS: give certificate and key in the file of --config"));
  }
  grpc::SslServerCredentialsOptions options;
  auto& pair = options.pem_key_cert_pairs.emplace_back();
  ASSIGN_OR_RETURN(pair.private_key, ReadSmallFile(config.key));
  ASSIGN_OR_RETURN(pair.cert_chain, ReadSmallFile(config.certificate));
  return grpc::SslServerCredentials(options);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(Hub& hub,
                                                          std::span<const Address> addresses) {
  [[maybe_unused]] static const bool prepared =
      (grpc::EnableDefaultHealthCheckService(true),
       grpc::reflection::InitProtoReflectionServerBuilderPlugin(), true);
  const bool is_private = addresses.empty() || !addresses[0].socket.empty();
  std::unique_ptr<Listener> listener(new Listener);
  grpc::ServerBuilder builder;
  for (const auto make : {NewCheckService, NewWorkerService, NewAdminService})
    builder.RegisterService(
        listener->services_.emplace_back(make(hub, Gate(hub, is_private))).get());
  builder.SetMaxReceiveMessageSize(addresses.empty() ? -1 : kLargestRequest);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostThreads));
  // With SO_REUSEPORT, a second server could bind the same port and take some of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);

  std::vector<UniqueFd> turns;
  std::vector<int> ports(addresses.size());
  std::string all;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const Address& address = addresses[i];
    const std::string text =
        is_private ? "unix:" + address.socket : absl::StrCat(address.host, ":", address.port);
    absl::StrAppend(&all, all.empty() ? "" : ", ", text);
    ASSIGN_OR_RETURN(const auto credentials, CredentialsFor(address, hub.config));
    if (is_private) {
      if (i != 0) return absl::InvalidArgumentError("a server listens on at most one Unix socket");
      ASSIGN_OR_RETURN(turns.emplace_back(), ClaimSocketPath(address.socket));
    }
    builder.AddListeningPort(is_private ? address.Uri() : text, credentials, &ports[i]);
  }
  // A chmod after binding would leave a moment in which others could connect.
  const mode_t mask = turns.empty() ? 0 : umask(S_IXUSR | S_IRWXG | S_IRWXO);
  listener->server_ = builder.BuildAndStart();
  if (!turns.empty()) umask(mask);
  if (listener->server_ == nullptr) {
    return absl::UnknownError(
        absl::StrCat("cannot listen on ", all,
                     is_private ? "" : ": is it in use, or do the key and certificate not match?"));
  }
  for (size_t i = 0; i < addresses.size(); ++i)
    listener->addresses_.push_back(is_private ? all
                                              : absl::StrCat(addresses[i].host, ":", ports[i]));
  listener->server_->GetHealthCheckService()->SetServingStatus(
      v1::CheckService::service_full_name(), true);
  return listener;
}

Listener::~Listener() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kGracePeriod);
}

void Listener::ReportUnhealthy() { server_->GetHealthCheckService()->Shutdown(); }

std::shared_ptr<grpc::Channel> Listener::Connect() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return server_->InProcessChannel(arguments);
}

}  // namespace lockstep::server
