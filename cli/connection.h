#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "client/transport/client.h"
#include "proto/check.pb.h"
#include "server/server.h"
#include "server/store/store.h"

namespace lockstep::cli {

inline constexpr Flag kDatabaseFlag = {
    "db", "FILE", "The database (LOCKSTEP_DB; default: under $XDG_STATE_HOME/lockstep)"};
inline constexpr Flag kServerFlag = {"server", "ADDRESS",
                                     "Use the server at unix:PATH or HOST:PORT (LOCKSTEP_SERVER)"};
inline constexpr Flag kConfigFlag = {"config", "FILE",
                                     "A server's settings, which name its database"};

// From --server, else from LOCKSTEP_SERVER. Empty if the service is to run in this process.
absl::StatusOr<std::string> ServerAddress(const Arguments& arguments, const Context& context);

// Reads the file that --config names. Without that flag, returns the defaults.
absl::StatusOr<server::Config> ConfigOf(const Arguments& arguments, const Context& context);

// The absolute path from --db, else from --config, else from LOCKSTEP_DB, else the default.
absl::StatusOr<std::string> DatabasePath(const Arguments& arguments, const Context& context);

// Returns a check's id, or zero for "last".
absl::StatusOr<int64_t> ParseCheckId(const std::optional<std::string>& word);

// A client of the server that the user named, or of one started in this process.
struct Connection {
  static absl::StatusOr<Connection> Open(const Arguments& arguments, const Context& context,
                                         server::Store::IfMissing if_missing);

  // Starts the service in this process, even if the user named a server.
  static absl::StatusOr<Connection> OpenOwn(const Arguments& arguments, const Context& context,
                                            server::Store::IfMissing if_missing);

  const Endpoint& server() const { return client->server(); }
  bool is_remote() const { return own_server == nullptr; }

  // The check that the operand names.
  absl::StatusOr<v1::Check> NamedCheck(const Arguments& arguments) const;

  std::unique_ptr<server::Server> own_server;  // Before `client`, so that it outlives the client.
  std::unique_ptr<client::Client> client;
};

}  // namespace lockstep::cli
