#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cli/connection.h"
#include "client/export_file.h"
#include "client/text_report.h"
#include "proto/messages.h"

namespace lockstep {
namespace {

// Refuses what is no archive at its first bytes, since a device may never end.
absl::StatusOr<std::string> ReadArchive(const std::string& path) {
  const UniqueFd file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return absl::ErrnoToStatus(errno, "it cannot be opened");
  std::string bytes;
  char buffer[1 << 16];
  for (ssize_t count = 0; (count = read(file.get(), buffer, sizeof buffer)) != 0;) {
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "it cannot be read");
    if (count > 0) bytes.append(buffer, count);
    if (bytes.size() > kLargestExport) return absl::ResourceExhaustedError("it is over 2 GiB");
    if (bytes.size() >= 2 && !bytes.starts_with("PK"))
      return absl::InvalidArgumentError("it was not made by 'lockstep export'");
  }
  return bytes;
}

absl::StatusOr<v1::Check> ImportFile(const std::string& path, const Arguments& arguments,
                                     const Context& context) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   ReadArchive(path == "-" ? path : AbsolutePath(path, context.directory)));
  ASSIGN_OR_RETURN(const auto parts, ReadExport(bytes));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kCreate));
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
  context.out << VerdictLine(*check);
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

}  // namespace lockstep
