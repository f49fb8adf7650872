#include "client/launcher/replay.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "proto/compile_command.h"
#include "proto/files.h"

namespace lockstep::client {
namespace {

using v1::File;

absl::Status ReadContent(const Endpoint& server, const v1::File& file, Endpoint::BlobSink consume) {
  int index = 0;
  return server.ReadBlobs(
      std::vector(file.chunks().begin(), file.chunks().end()), [&](std::string_view chunk) {
        if (index == file.chunks_size() || BlobId(chunk) != file.chunks(index++))
          return absl::DataLossError(absl::StrCat(server.name, " sent damaged content"));
        return consume(chunk);
      });
}

// Whether a server's artifact may be written. The command must name its path. It must not be a
// symbolic link or lie behind one, since a link could point anywhere.
bool IsSafe(const CompileCommand& command, const File& artifact) {
  std::error_code error;
  const std::string folder(DirectoryName(artifact.path()));
  return artifact.kind() != File::LINK && command.MayWrite(artifact.path()) &&
         std::filesystem::weakly_canonical(folder, error) == folder;
}

// The nearest folder above the path that exists.
std::string ExistingFolderOf(std::string_view path) {
  std::string folder(DirectoryName(path));
  while (folder.size() > 1 && Examine(folder).kind() != File::FOLDER)
    folder = std::string(DirectoryName(folder));
  return folder;
}

// A compiler may overwrite an existing output in place or replace it, and a replay cannot know
// which. The two are the same only for a regular file of this user with no other hard link and with
// the permissions of the new file. `is_assumed` means that the checked compile saw the existing
// file too.
std::string WhyNotReplaceable(const File& artifact, bool is_assumed) {
  const std::string& path = artifact.path();
  if (access(ExistingFolderOf(path).c_str(), W_OK) != 0)
    return absl::StrCat("the folder of ", path, " is not writable");
  struct stat old{};
  if (lstat(path.c_str(), &old) != 0) return "";
  if (S_ISREG(old.st_mode) &&
      (old.st_nlink > 1 || old.st_uid != geteuid() || (old.st_mode & S_IWUSR) == 0))
    return absl::StrCat(path, " is read-only, or has another hard link or owner");
  if (is_assumed || (S_ISREG(old.st_mode) && (old.st_mode & 07777) == artifact.permissions()))
    return "";
  return absl::StrCat(path, " already exists, with another type or other permissions");
}

std::string WhyNotPrintable(const v1::CompileResult& result) {
  if (result.standard_error().size() == 0) return "";
  struct stat out{};
  struct stat err{};
  if (result.standard_output().size() != 0 && fstat(STDOUT_FILENO, &out) == 0 &&
      fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev && out.st_ino == err.st_ino)
    return "the interleaving of its standard output and standard error was not recorded";
  return isatty(STDERR_FILENO) != 0 ? "its messages may look different on a terminal" : "";
}

absl::Status Apply(const File& artifact, AtomicFile* draft, const std::string& draft_path) {
  const char* path = artifact.path().c_str();
  bool done = true;
  if (artifact.kind() == File::REGULAR) {
    RETURN_IF_ERROR(draft->Commit(/*durable=*/false));
    done = draft_path == path || rename(draft_path.c_str(), path) == 0;
  } else if (artifact.kind() == File::FOLDER) {
    done = mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
  } else {
    done = remove(path) == 0 || errno == ENOENT;
    if (done && artifact.kind() == File::LINK) done = symlink(artifact.target().c_str(), path) == 0;
  }
  return done ? absl::OkStatus() : FileError("write", artifact.path());
}

}  // namespace

std::string WhyNotReplayable(const v1::CompileRequest& request, const v1::CompileResult& result) {
  if (!result.not_replayable().empty()) return result.not_replayable();
  for (const File& artifact : result.artifacts()) {
    if (artifact.kind() == File::LINK && !request.in_place())
      return absl::StrCat("it makes the link ", artifact.path());
    const bool is_assumed =
        std::ranges::find(result.assumed(), artifact.path(), &File::path) != result.assumed().end();
    if (std::string reason = WhyNotReplaceable(artifact, is_assumed); !reason.empty())
      return reason;
  }
  return WhyNotPrintable(result);
}

absl::Status WriteArtifacts(const Endpoint& server, const v1::CompileRequest& request,
                            const v1::CompileResult& result) {
  const CompileCommand command(request);
  for (const File& artifact : result.artifacts()) {
    if (!request.in_place() && !IsSafe(command, artifact))
      return absl::PermissionDeniedError(
          absl::StrCat("it would write ", artifact.path(), ", which its command does not name"));
  }
  // All content is downloaded into temporary files first. If a file's folder does not exist yet,
  // its temporary file goes into the nearest folder that does.
  std::vector<std::pair<std::unique_ptr<AtomicFile>, std::string>> drafts;
  for (const File& artifact : result.artifacts()) {
    auto& [draft, path] = drafts.emplace_back();
    if (artifact.kind() != File::REGULAR) continue;
    const std::string folder = ExistingFolderOf(artifact.path());
    path = folder == DirectoryName(artifact.path())
               ? artifact.path()
               : absl::StrCat(folder, "/.lockstep-", getpid(), "-", drafts.size());
    const unsigned usual = (artifact.executable() ? 0777 : 0666) & ~request.umask();
    ASSIGN_OR_RETURN(draft,
                     AtomicFile::Create(
                         path, artifact.has_permissions() ? artifact.permissions() & 0777 : usual));
    RETURN_IF_ERROR(ReadContent(server, artifact,
                                [&](std::string_view chunk) { return draft->Append(chunk); }));
  }
  for (int i = 0; i < result.artifacts_size(); ++i)
    RETURN_IF_ERROR(Apply(result.artifacts(i), drafts[i].first.get(), drafts[i].second));
  // Folders get their permissions last, since they may end up read-only. An inherited set-group-id
  // bit is kept.
  for (const File& artifact : result.artifacts()) {
    struct stat made{};
    if (artifact.kind() == File::FOLDER && lstat(artifact.path().c_str(), &made) == 0 &&
        S_ISDIR(made.st_mode))
      chmod(artifact.path().c_str(), (made.st_mode & S_ISGID) | (artifact.permissions() & 0777));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadWhole(const Endpoint& server, const v1::File& file) {
  std::string content;
  RETURN_IF_ERROR(ReadContent(server, file, [&](std::string_view chunk) {
    content += chunk;
    return absl::OkStatus();
  }));
  return content;
}

}  // namespace lockstep::client
