#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "base/log.h"
#include "proto/endpoint.h"
#include "server/config.h"
#include "server/engine.h"
#include "server/store/store.h"

namespace lockstep::server {

struct Hub;
class Listener;
class Slurm;
class Worker;

// The services, ready for calls.
class Server {
 public:
  // For this process alone. It has no queue.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Engine& engine,
                                                       std::unique_ptr<Store> store);

  // For others: listens where `config` says, and goes on with the checks that were accepted before.
  // `environment` is this process's. No task gets to see `secrets`, nor any file that `config`
  // names.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Engine& engine,
                                                       std::unique_ptr<Store> store,
                                                       const Config& config, const Log& log,
                                                       const std::vector<std::string>& environment,
                                                       std::vector<std::string> secrets);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Ends all work, waits until what has to be is stored, and removes the socket.
  ~Server();

  // Takes no new work, and waits for what has begun: for the config's time, or until `hurry`.
  void Drain(const std::function<bool()>& hurry);

  // For a caller in this process.
  Endpoint Connect();

 private:
  Server();

  absl::Status Listen();
  void CollectGarbageHourly();

  std::unique_ptr<Hub> hub_;
  // The first is private.
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Slurm> slurm_;
  absl::Notification stopping_;
  std::thread collector_;
};

}  // namespace lockstep::server
