#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "client/diff_report.h"

namespace lockstep {
namespace {

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Check check, connection.NamedCheck(arguments));
  RETURN_IF_ERROR(WriteDiffReport(
      check, [&](std::string_view id) { return connection.client->ReadBlob(id); }, context.out));
  return 0;
}

}  // namespace

Command DiffCommand() {
  return {
      .name = "diff",
      .summary = "Print each finding's diff, and the IR before and after its stage",
      .operand = "ID",
      .flags = {kDatabaseFlag, kServerFlag},
      .examples = "  lockstep diff last | less\n  lockstep diff 12\n",
      .run = Run,
  };
}

}  // namespace lockstep
