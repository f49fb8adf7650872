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

// A running server: its listeners and queue, its own worker or its Slurm jobs, and the thread that
// collects garbage.
class Server {
 public:
  // Starts a server that only this process can call. It has no workers, so it runs only checks on
  // local files.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Engine& engine,
                                                       std::unique_ptr<Store> store);

  // Starts a server that listens where `config` says, and resumes the checks that an earlier server
  // accepted. `environment` is this process's. Tasks cannot see the files in `secrets`, the
  // database, the TLS key or the socket.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Engine& engine,
                                                       std::unique_ptr<Store> store,
                                                       const Config& config, const Log& log,
                                                       const std::vector<std::string>& environment,
                                                       std::vector<std::string> secrets);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Cancels all work, waits until the results of local checks are stored, and removes the socket.
  // Submitted checks are left for the next server.
  ~Server();

  // Stops accepting work, and waits until the work in progress has ended, `Config::drain` has
  // passed or `hurry` returns true.
  void Drain(const std::function<bool()>& hurry);

  // Returns a connection for a caller in this process.
  Endpoint Connect();

 private:
  Server();

  absl::Status Listen();
  void CollectGarbageHourly();

  std::unique_ptr<Hub> hub_;
  // The first listener is the private one, which needs no tokens.
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Slurm> slurm_;
  absl::Notification stopping_;
  std::thread collector_;
};

}  // namespace lockstep::server
