#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "client/json_report.h"
#include "client/text_report.h"

namespace lockstep {
namespace {

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  const std::string json_path = arguments.Value(kJsonFlag.name);
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(destinations.Add(json_path));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kReadAsEmpty));
  std::string rows;
  std::string json;
  RETURN_IF_ERROR(connection.client->ListChecks([&](const v1::Check& header) -> absl::Status {
    rows += ListRow(header);
    if (json_path.empty()) return absl::OkStatus();
    // A header's empty list of findings would read as a check that found nothing.
    ASSIGN_OR_RETURN(const v1::Check check, connection.client->GetCheck(header.id()));
    ASSIGN_OR_RETURN(const std::string entry, JsonReport(check));
    absl::StrAppend(&json, json.empty() ? "" : ", ", absl::StripTrailingAsciiWhitespace(entry));
    return absl::OkStatus();
  }));
  if (!json_path.empty()) {
    RETURN_IF_ERROR(destinations.Write(json_path, absl::StrCat("{\"checks\": [", json, "]}\n")));
  }
  if (!destinations.takes_standard_output()) {
    context.out << (rows.empty() ? "There are no checks yet.\n" : ListHeading()) << rows;
  }
  return 0;
}

}  // namespace

Command ListCommand() {
  return {
      .name = "list",
      .summary = "List stored checks, newest first",
      .flags = {kJsonFlag, kDatabaseFlag, kServerFlag},
      .examples = "  lockstep list | head\n  lockstep list --json checks.json\n",
      .run = Run,
  };
}

}  // namespace lockstep
