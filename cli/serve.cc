#include <utility>

#include "base/status_macros.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/interrupts.h"
#include "client/address.h"

namespace lockstep {
namespace {

constexpr Flag kListenFlag = {"listen", "ADDRESS", "unix:PATH, a socket that only you can open"};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  const std::string address = arguments.Value(kListenFlag.name);
  if (address.empty()) return absl::InvalidArgumentError("serve needs --listen unix:PATH");
  ASSIGN_OR_RETURN(const std::string socket_path, SocketPathOf(address));
  ASSIGN_OR_RETURN(const std::string database, DatabasePath(arguments, context));
  const Interrupts interrupts;  // Outlasts the server, whose end waits for the clean-up.
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(database, Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                   Server::Start(context.engine, std::move(store), socket_path));
  context.err << Printable("lockstep: listening on " + address + ", with " + database + "\n")
              << std::flush;
  interrupts.Wait();
  return 0;
}

}  // namespace

Command ServeCommand() {
  return {
      .name = "serve",
      .summary = "Run the service for other processes, until SIGINT or SIGTERM",
      .flags = {kListenFlag, kDatabaseFlag},
      .examples =
          "  lockstep serve --listen unix:$HOME/lockstep.sock &\n"
          "  lockstep check --server unix:$HOME/lockstep.sock -- make\n",
      .run = Run,
  };
}

}  // namespace lockstep
