#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cli/connection.h"
#include "client/report/export_file.h"
#include "client/report/text_report.h"

namespace lockstep::cli {
namespace {

absl::StatusOr<v1::Check> ImportFile(const std::string& path, const Arguments& arguments,
                                     const Context& context) {
  ASSIGN_OR_RETURN(const auto parts,
                   client::LoadExport(path == "-" ? path : AbsolutePath(path, context.directory)));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(const int64_t id, connection.client->ImportCheck(parts));
  return connection.client->GetCheck(id);
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  if (!arguments.operand)
    return absl::InvalidArgumentError("give a file that 'lockstep export' wrote");
  const std::string& path = *arguments.operand;
  const absl::StatusOr<v1::Check> check = ImportFile(path, arguments, context);
  if (!check.ok())
    return absl::Status(check.status().code(),
                        absl::StrCat("cannot import ", path, ": ", check.status().message()));
  context.out << client::VerdictLine(*check);
  return 0;
}

}  // namespace

Command ImportCommand() {
  return {
      .name = "import",
      .summary = "Store an exported check under a new id",
      .operand = "FILE",
      .flags = {kDatabaseFlag, kServerFlag},
      .examples = "  lockstep import check.zip\n  lockstep compare 12 last\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
