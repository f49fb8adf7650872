
#include "base/files.h"
#include "base/status_macros.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "client/launcher/coverage.h"
#include "client/report/json_report.h"
#include "client/report/server_report.h"
#include "client/transport/dial.h"

namespace lockstep::cli {
namespace {

absl::Status Print(const google::protobuf::Message& message, const std::string& text,
                   const Arguments& arguments, const Context& context) {
  const std::string path = arguments.Value(kJsonFlag.name);
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(destinations.Add(path));
  if (!destinations.takes_standard_output()) context.out << text;
  if (path.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string json, client::JsonReport(message));
  return destinations.Write(path, json);
}

absl::StatusOr<int> ShowStatus(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const std::string address, ServerAddress(arguments, context));
  if (address.empty()) return absl::InvalidArgumentError("status needs --server ADDRESS");
  ASSIGN_OR_RETURN(const Endpoint server, client::Dial(address, context));
  ASSIGN_OR_RETURN(const v1::ServerStatus status,
                   server.Call(&v1::AdminService::Stub::GetStatus, v1::Empty()));
  RETURN_IF_ERROR(Print(status, client::StatusReport(status), arguments, context));
  return 0;
}

absl::StatusOr<int> ShowCoverage(const Arguments& arguments, const Context& context) {
  const std::string directory =
      RealPath(AbsolutePath(arguments.operand.value_or("."), context.directory));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Coverage coverage,
                   client::FetchCoverage(connection.server(), directory));
  RETURN_IF_ERROR(Print(coverage, client::CoverageReport(coverage, directory), arguments, context));
  return client::CoverageExitCode(coverage);
}

}  // namespace

Command StatusCommand() {
  return {
      .name = "status",
      .summary = "Show a server's queue and workers",
      .flags = {kJsonFlag, kServerFlag},
      .examples = "  lockstep status --server build.example.org:7443\n",
      .run = ShowStatus,
  };
}

Command CoverageCommand() {
  return {
      .name = "coverage",
      .summary = "Say how many of a build's compiles were checked, and which are nondeterministic",
      .operand = "[DIR]",
      .flags = {kJsonFlag, kDatabaseFlag, kServerFlag},
      .examples =
          "  lockstep coverage build\n\n"
          "Exit code: 0 no compile is nondeterministic, 1 some are, 2 error, 3 none was checked,\n"
          "one is INCOMPLETE, or an object was not made by 'lockstep compile'.\n",
      .run = ShowCoverage,
  };
}

}  // namespace lockstep::cli
