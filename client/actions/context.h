#pragma once

#include <atomic>
#include <functional>

#include "client/caller.h"
#include "client/transport/client.h"
#include "compiler_core/engine.h"

namespace lockstep::client {

// What an action that runs commands needs from the program around it.
struct ActionContext {
  const Caller& caller;
  // The service. Null if the action works on an exported file and needs no service.
  const Client* client;
  // Whether the service is a separate server. Otherwise it runs in this process.
  bool is_remote;
  // Set when the user interrupts the command.
  const std::atomic<bool>& interrupted;
  // engine::ValidateRequest and engine::RunCheck, or a test's fakes.
  std::function<absl::Status(const v1::CheckRequest&)> validate;
  std::function<v1::Check(const v1::CheckRequest&, engine::CheckSink&, const std::atomic<bool>&)>
      run;
  // Called when the work goes to a separate server. This process then has no runs to clean up, and
  // can exit sooner after an interrupt.
  void (*on_handover)();
};

}  // namespace lockstep::client
