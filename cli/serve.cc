#include <csignal>
#include <utility>

#include "base/status_macros.h"
#include "catalog/catalog.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/interrupts.h"

namespace lockstep::cli {
namespace {

constexpr Flag kListenFlag = {"listen", "ADDRESS",
                              "unix:PATH for your user only, or HOST:PORT for anyone with a token",
                              true};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(server::Config config, ConfigOf(arguments, context));
  if (arguments.flags.contains(kListenFlag.name))
    config.listen = arguments.Values(kListenFlag.name);
  if (config.listen.empty())
    return absl::InvalidArgumentError(
        "serve needs --listen ADDRESS, or listen in the file of --config");
  ASSIGN_OR_RETURN(const std::string database, DatabasePath(arguments, context));
  // Declared before the server, so that signals are still caught while its destructor cleans up.
  const Interrupts interrupts(Interrupts::Role::kDaemon);
  ASSIGN_OR_RETURN(std::unique_ptr<server::Store> store,
                   server::Store::Open(database, server::Store::IfMissing::kCreate));
  const Log log(&context.err);
  SealProbes();
  ASSIGN_OR_RETURN(std::unique_ptr<server::Server> server,
                   server::Server::Start(context.engine, std::move(store), config, log,
                                         context.environment, {arguments.Value(kConfigFlag.name)}));
  if (Interrupts::Await() == SIGTERM)
    server->Drain([] { return Interrupts::Await(absl::ZeroDuration()) != 0; });
  server.reset();
  log.Write("stopped");
  return 0;
}

}  // namespace

Command ServeCommand() {
  return {
      .name = "serve",
      .summary = "Run checks and compiles for others, and keep their history",
      .flags = {kListenFlag, kConfigFlag, kDatabaseFlag},
      .examples =
          "  lockstep serve --listen unix:$HOME/lockstep.sock &\n"
          "  lockstep serve --config /etc/lockstep/server.toml\n\n"
          "SIGTERM lets running work end first. SIGINT, or a second signal, does not.\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
