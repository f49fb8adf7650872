#include "cli/connection.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/transport/dial.h"

namespace lockstep::cli {

absl::StatusOr<std::string> ServerAddress(const Arguments& arguments, const Context& context) {
  std::string address = arguments.Value(kServerFlag.name);
  if (arguments.flags.contains(kDatabaseFlag.name) || arguments.flags.contains(kConfigFlag.name)) {
    if (address.empty()) return address;
    return absl::InvalidArgumentError(
        "give --db or --server, not both: a server has its own database");
  }
  return address.empty() ? context.Variable("LOCKSTEP_SERVER") : address;
}

absl::StatusOr<server::Config> ConfigOf(const Arguments& arguments, const Context& context) {
  const std::string path = arguments.Value(kConfigFlag.name);
  return path.empty() ? server::Config()
                      : server::LoadConfig(AbsolutePath(path, context.directory));
}

absl::StatusOr<std::string> DatabasePath(const Arguments& arguments, const Context& context) {
  std::string path = arguments.Value(kDatabaseFlag.name);
  ASSIGN_OR_RETURN(const server::Config config, ConfigOf(arguments, context));
  if (path.empty()) path = config.database;
  if (path.empty()) path = context.Variable("LOCKSTEP_DB");
  if (path == "-") return absl::InvalidArgumentError("the database must be a file, not -");
  if (path.starts_with('/')) return path;
  if (!path.empty()) return absl::StrCat(context.directory, "/", path);

  // The XDG specification says to ignore a relative path.
  std::string state = context.Variable("XDG_STATE_HOME");
  if (!state.starts_with('/')) {
    const std::string home = context.Variable("HOME");
    if (!home.starts_with('/')) {
      return absl::FailedPreconditionError(
          "there is no place for the database: set HOME or XDG_STATE_HOME, or give --db FILE");
    }
    state = absl::StrCat(home, "/.local/state");
  }
  return absl::StrCat(state, "/lockstep/lockstep.db");
}

absl::StatusOr<Connection> Connection::Open(const Arguments& arguments, const Context& context,
                                            server::Store::IfMissing if_missing) {
  ASSIGN_OR_RETURN(const std::string address, ServerAddress(arguments, context));
  if (address.empty()) return OpenOwn(arguments, context, if_missing);
  ASSIGN_OR_RETURN(Endpoint server, client::Dial(address, context));
  return Connection{.client = std::make_unique<client::Client>(std::move(server))};
}

absl::StatusOr<Connection> Connection::OpenOwn(const Arguments& arguments, const Context& context,
                                               server::Store::IfMissing if_missing) {
  Connection connection;
  ASSIGN_OR_RETURN(const std::string path, DatabasePath(arguments, context));
  ASSIGN_OR_RETURN(std::unique_ptr<server::Store> store, server::Store::Open(path, if_missing));
  ASSIGN_OR_RETURN(connection.own_server, server::Server::Start(context.engine, std::move(store)));
  connection.client = std::make_unique<client::Client>(connection.own_server->Connect());
  return connection;
}

absl::StatusOr<int64_t> ParseCheckId(const std::optional<std::string>& word) {
  constexpr std::string_view kHint = "give a number from 'lockstep list', or 'last'";
  if (!word) return absl::InvalidArgumentError(absl::StrCat("which check? ", kHint));
  int64_t id = 0;
  if (*word != "last" && (!absl::SimpleAtoi(*word, &id) || id <= 0))
    return absl::InvalidArgumentError(absl::StrCat("'", *word, "' is not a check's id: ", kHint));
  return id;
}

absl::StatusOr<v1::Check> Connection::NamedCheck(const Arguments& arguments) const {
  ASSIGN_OR_RETURN(const int64_t id, ParseCheckId(arguments.operand));
  return client->GetCheck(id);
}

}  // namespace lockstep::cli
