#pragma once

// The policy of `lockstep compile`, which stands in front of a compiler. It gives exactly what the
// compiler alone would have given on this machine, or else it runs the compiler.
//
// A compile is tried on the server, if there is one, and then on this machine. Either way it runs
// in a private view of the file system and changes none of the user's files. Only at the end does
// the launcher act: it either replays the result (writes the files and prints the messages), or
// starts the real compiler. Since nothing has changed until then, starting the real compiler is
// always a safe fallback.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "client/caller.h"
#include "client/transport/client.h"

namespace lockstep::client {

struct LaunchOptions {
  // The compiler's command line as it was given. Empty if `request` names a source instead.
  std::vector<std::string> command;
  // The fields that come from flags: source, target, runs, allow_gaps and apply_remedies.
  v1::CompileRequest request;
  // Fail, and write nothing, unless the compile is deterministic.
  bool strict = false;
  bool verbose = false;
  // The share of all commands to check. The others run unchecked.
  double sample_percent = 100;
  // The names of further variables to send to the server.
  std::vector<std::string> variables;
  // The server's address. Empty if there is no server.
  std::string server;
  // The path of the local database. Empty if there is no place for one.
  std::string database;
  // Starts the service in this process, on that database. It stops when the client is destroyed.
  std::function<absl::StatusOr<std::shared_ptr<const Client>>()> start_local_service;
};

// Returns the exit code. It does not return if it replaces this process with the real compiler.
absl::StatusOr<int> Launch(const LaunchOptions& options, const Caller& caller);

}  // namespace lockstep::client
