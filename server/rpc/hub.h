#pragma once

#include <atomic>
#include <string>

#include "base/log.h"
#include "server/cache/compiles.h"
#include "server/config.h"
#include "server/engine.h"
#include "server/schedule/dispatcher.h"
#include "server/schedule/local_checks.h"
#include "server/schedule/queue.h"
#include "server/schedule/submissions.h"
#include "server/store/store.h"

namespace lockstep::server {

// The state that the gRPC services of all listeners share. Threads may share each member.
struct Hub {
  const Engine engine;
  const Config config;
  const Log log;
  const std::unique_ptr<Store> store;
  // Why the server cannot run tasks itself, as an error message. Empty if it can.
  const std::string cannot_work;
  const Compiles::ToolchainTest has_toolchain;

  std::atomic<bool> stopping = false;
  Queue queue{config, log};
  Dispatcher dispatcher{*store, queue, config};
  LocalChecks local_checks{engine, *store, dispatcher};
  Submissions submissions{*store, queue, dispatcher, config, log};
  Compiles compiles{engine, *store, queue, dispatcher, config, log, has_toolchain};
};

}  // namespace lockstep::server
