// The commands that maintain a database: `backup` and `gc`.

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/connection.h"
#include "client/receipt/receipt.h"

namespace lockstep::cli {
namespace {

absl::StatusOr<int> Backup(const Arguments& arguments, const Context& context) {
  if (!arguments.operand || *arguments.operand == "-")
    return absl::InvalidArgumentError("give the name of a new file");
  const std::string path = AbsolutePath(*arguments.operand, context.directory);
  // An existing file is never replaced: it could be the database itself, or the last good backup.
  if (access(path.c_str(), F_OK) == 0)
    return absl::AlreadyExistsError(absl::StrCat(path, " exists: give the name of a new file"));
  ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> file, AtomicFile::Create(path, 0600));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  const Endpoint& server = connection.server();
  const auto call = server.NewCall();
  const auto stream = v1::AdminService::Stub(server.channel).Backup(call.get(), v1::Empty());
  absl::Status status;
  for (v1::BlobChunk chunk; status.ok() && stream->Read(&chunk);)
    status = file->Append(chunk.data());
  if (!status.ok()) call->TryCancel();
  status.Update(server.ToStatus(stream->Finish()));
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(file->Commit(/*durable=*/true));
  return 0;
}

absl::StatusOr<int> Collect(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const server::Config config, ConfigOf(arguments, context));
  const std::optional<absl::Duration> keep =
      arguments.flags.contains("keep") ? ParseDuration(arguments.Value("keep")) : config.keep;
  if (!keep) return absl::InvalidArgumentError("--keep takes a duration, such as 12h or 30d");
  v1::CollectGarbageRequest request;
  if (*keep != absl::InfiniteDuration()) request.set_keep_ms(absl::ToInt64Milliseconds(*keep));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(const v1::Garbage garbage,
                   connection.server().Call(&v1::AdminService::Stub::CollectGarbage, request));
  if (connection.own_server != nullptr) {
    ASSIGN_OR_RETURN(const std::string database, DatabasePath(arguments, context));
    RemoveTree(client::ReceiptFolder(database));
  }
  context.out << "Removed " << Counted(garbage.checks(), "check") << ", "
              << Counted(garbage.cache_entries(), "cached compile") << " and "
              << SizeText(garbage.bytes()) << " in " << Counted(garbage.blobs(), "blob") << ".\n";
  return 0;
}

}  // namespace

Command BackupCommand() {
  return {
      .name = "backup",
      .summary = "Copy the database as it is now, even while it is in use",
      .operand = "FILE",
      .flags = {kConfigFlag, kDatabaseFlag, kServerFlag},
      .examples =
          "  lockstep backup monday.db --config server.toml\n  lockstep list --db monday.db\n",
      .run = Backup,
  };
}

Command CollectGarbageCommand() {
  return {
      .name = "gc",
      .summary = "Remove old checks and cached compiles, and the data that nothing refers to",
      .flags = {{"keep", "DURATION",
                 "Keep what is newer than this (default: the config's keep, else all)"},
                kConfigFlag,
                kDatabaseFlag,
                kServerFlag},
      .examples = "  lockstep gc --keep 30d\n",
      .run = Collect,
  };
}

}  // namespace lockstep::cli
