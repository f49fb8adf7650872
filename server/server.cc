#include "server/server.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/rpc/listener.h"
#include "server/schedule/slurm.h"
#include "server/store/shared_disk.h"
#include "server/store/upkeep.h"
#include "server/worker/worker.h"

namespace lockstep::server {

Server::Server() = default;

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Engine& engine,
                                                      std::unique_ptr<Store> store) {
  std::unique_ptr<Server> server(new Server);
  // NOLINTNEXTLINE(modernize-make-unique): it cannot name fields.
  server->hub_.reset(new Hub{
      .engine = engine,
      .log = Log(),
      .store = std::move(store),
      .cannot_work = "this check was uploaded to a server, and can run only there: give --server"});
  server->hub_->submissions.Open();
  RETURN_IF_ERROR(server->Listen());
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Engine& engine,
                                                      std::unique_ptr<Store> store,
                                                      const Config& config, const Log& log,
                                                      const std::vector<std::string>& environment,
                                                      std::vector<std::string> secrets) {
  RETURN_IF_ERROR(store->BecomeServer());
  secrets.insert(secrets.end(), {store->path(), config.key});
  for (const std::string& text : config.listen) {
    ASSIGN_OR_RETURN(const Address address, Address::Parse(text));
    secrets.push_back(address.socket);
  }
  std::erase(secrets, "");
  for (std::string& path : secrets) path = std::filesystem::absolute(path);
  std::shared_ptr<const Sandbox> sandbox;
  std::string cannot_work;
  if (!config.slurm && config.tasks != 0U) {
    ASSIGN_OR_RETURN(sandbox, Sandbox::Create(environment, config.toolchains, secrets));
    if (!sandbox->problem().empty() && !config.allow_unsandboxed) {
      cannot_work = absl::StrCat("this server runs no commands, since it has no sandbox (",
                                 sandbox->problem(),
                                 "); its operator can add workers, or set allow-unsandboxed");
    }
  }
  const bool works = sandbox != nullptr && cannot_work.empty();
  Compiles::ToolchainTest has_toolchain;
  if (works) has_toolchain = std::bind_front(&Sandbox::HasToolchainOf, sandbox);

  std::unique_ptr<Server> server(new Server);
  server->hub_ =
      std::make_unique<Hub>(engine, config, log, std::move(store), cannot_work, has_toolchain);
  Hub& hub = *server->hub_;
  RETURN_IF_ERROR(hub.submissions.Resume());
  RETURN_IF_ERROR(server->Listen());
  if (const Disk disk = DiskOf(hub.store->path()); disk.locks != Disk::Locks::kLocalDisk)
    log.Write("database on a shared disk",
              {{"type", disk.type}, {"advice", "a local disk is faster"}});
  if (sandbox && !sandbox->problem().empty())
    log.Write("no sandbox", {{"reason", sandbox->problem()}});
  if (config.slurm) {
    ASSIGN_OR_RETURN(server->slurm_, Slurm::Start(hub.config, environment, secrets, *hub.store,
                                                  hub.queue, hub.log));
  }
  if (works) {
    server->worker_ = std::make_unique<Worker>(
        server->Connect(), sandbox,
        Worker::Settings{.slots = config.tasks.value_or(0), .own = true}, Log());
  }
  hub.submissions.Open();
  if (config.keep != absl::InfiniteDuration())
    server->collector_ = std::thread(&Server::CollectGarbageHourly, server.get());
  return server;
}

absl::Status Server::Listen() {
  std::vector<Address> sockets;
  std::vector<Address> ports;
  for (const std::string& text : hub_->config.listen) {
    ASSIGN_OR_RETURN(Address address, Address::Parse(text));
    (address.socket.empty() ? ports : sockets).push_back(std::move(address));
  }
  for (const std::vector<Address>* addresses : {&sockets, &ports}) {
    if (addresses == &ports && ports.empty()) break;
    ASSIGN_OR_RETURN(std::unique_ptr<Listener> listener, Listener::Start(*hub_, *addresses));
    listeners_.push_back(std::move(listener));
  }
  for (const auto& listener : listeners_) {
    for (const std::string& address : listener->addresses())
      hub_->log.Write("listening on", {{"address", address}, {"database", hub_->store->path()}});
  }
  return absl::OkStatus();
}

void Server::CollectGarbageHourly() {
  do {
    const absl::StatusOr<v1::Garbage> garbage = CollectGarbage(*hub_->store, hub_->config.keep);
    if (!garbage.ok()) {
      hub_->log.Write("cannot collect garbage", {{"reason", garbage.status().message()}});
    } else if (garbage->ByteSizeLong() != 0) {
      hub_->log.Write("garbage collected",
                      {{"checks", garbage->checks()}, {"bytes", garbage->bytes()}});
    }
  } while (!stopping_.WaitForNotificationWithTimeout(absl::Hours(1)));
}

void Server::Drain(const std::function<bool()>& hurry) {
  hub_->log.Write("draining");
  for (const auto& listener : listeners_) listener->ReportUnhealthy();
  hub_->queue.Drain();
  const absl::Time deadline = absl::Now() + hub_->config.drain;
  while ((hub_->queue.HasStartedWork() || !hub_->local_checks.empty()) && absl::Now() < deadline &&
         !hurry())
    absl::SleepFor(absl::Milliseconds(20));
}

Server::~Server() {
  stopping_.Notify();
  if (collector_.joinable()) collector_.join();
  hub_->queue.Drain();
  hub_->compiles.Stop();
  hub_->local_checks.Stop();
  hub_->submissions.Stop();
  hub_->stopping = true;
  worker_.reset();
  slurm_.reset();
  listeners_.clear();
}

Endpoint Server::Connect() { return {listeners_[0]->Connect(), "the service"}; }

}  // namespace lockstep::server
