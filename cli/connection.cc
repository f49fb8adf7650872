#include "cli/connection.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

// Empty if the service is to run in this process. A flag wins over either variable.
absl::StatusOr<std::string> ServerAddress(const Arguments& arguments, const Context& context) {
  std::string address = arguments.Value(kServerFlag.name);
  if (arguments.flags.contains(kDatabaseFlag.name)) {
    if (address.empty()) return address;
    return absl::InvalidArgumentError(
        "give --db or --server, not both: a server has its own database");
  }
  return address.empty() ? context.Variable("LOCKSTEP_SERVER") : address;
}

}  // namespace

absl::StatusOr<std::string> DatabasePath(const Arguments& arguments, const Context& context) {
  std::string path = arguments.Value(kDatabaseFlag.name);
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
                                            Store::IfMissing if_missing) {
  Connection connection;
  ASSIGN_OR_RETURN(const std::string address, ServerAddress(arguments, context));
  if (!address.empty()) {
    ASSIGN_OR_RETURN(connection.client, Client::Dial(address));
    return connection;
  }
  ASSIGN_OR_RETURN(const std::string path, DatabasePath(arguments, context));
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(path, if_missing));
  ASSIGN_OR_RETURN(connection.own_server, Server::Start(context.engine, std::move(store)));
  connection.client = std::make_unique<Client>(connection.own_server->Connect(), "the service");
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

}  // namespace lockstep
