#include "base/status_macros.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "client/report/export_file.h"

namespace lockstep::cli {
namespace {

constexpr Flag kToFlag = {"to", "FILE", "The file to write, in place of the second operand"};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  const std::string path = arguments.second_operand.value_or(arguments.Value(kToFlag.name));
  if (path.empty() || (arguments.second_operand && arguments.flags.contains(kToFlag.name)))
    return absl::InvalidArgumentError(
        "give a check and one file, as in 'lockstep export last check.zip'");
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(destinations.Add(path));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Check check, connection.NamedCheck(arguments));
  ASSIGN_OR_RETURN(const std::string bytes, client::WriteExport(check, [&](std::string_view id) {
                     return connection.client->ReadBlob(id);
                   }));
  RETURN_IF_ERROR(destinations.Write(path, bytes));
  return 0;
}

}  // namespace

Command ExportCommand() {
  return {
      .name = "export",
      .summary = "Write a check, with its traces and kept outputs, into one file",
      .operand = "ID FILE",
      .takes_two = true,
      .flags = {kToFlag, kDatabaseFlag, kServerFlag},
      .examples =
          "  lockstep export last check.zip\n  lockstep export 12 - | ssh laptop lockstep import "
          "-\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
