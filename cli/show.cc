#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "client/json_report.h"
#include "client/stage_report.h"
#include "client/text_report.h"

namespace lockstep {
namespace {

constexpr Flag kStagesFlag = {"stages", "",
                              "Print the first run's stage digests, and mark those that differ"};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  const std::string json_path = arguments.Value(kJsonFlag.name);
  const bool stages = arguments.flags.contains(kStagesFlag.name);
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(destinations.Add(json_path));
  if (stages && destinations.takes_standard_output()) {
    return absl::InvalidArgumentError("--stages and --json cannot both go to standard output");
  }
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Check check, connection.NamedCheck(arguments));
  if (!json_path.empty()) {
    ASSIGN_OR_RETURN(const std::string json, JsonReport(check));
    RETURN_IF_ERROR(destinations.Write(json_path, json));
  }
  if (!destinations.takes_standard_output()) {
    context.out << TextReport(check, Occasion::kFromHistory);
  }
  if (stages) {
    RETURN_IF_ERROR(WriteStageReport(
        check, [&](std::string_view id) { return connection.client->ReadBlob(id); }, context.out));
  }
  return 0;
}

}  // namespace

Command ShowCommand() {
  return {
      .name = "show",
      .summary = "Print a stored check's report",
      .operand = "ID",
      .flags = {kStagesFlag, kJsonFlag, kDatabaseFlag, kServerFlag},
      .examples =
          "  lockstep show last\n  lockstep show 12 --stages\n  lockstep show 12 --json -\n",
      .run = Run,
  };
}

}  // namespace lockstep
