#include "server/worker/download.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "proto/files.h"

namespace lockstep::server {
namespace {

class TreeWriter {
 public:
  TreeWriter(const Endpoint& server, const std::string& root, bool moved,
             const std::function<bool()>& stopped)
      : server_(server), root_(root), moved_(moved), stopped_(stopped) {}

  absl::Status Write(const FileList& files) {
    std::vector<const v1::File*> filled;
    std::vector<std::string> chunks;
    for (const v1::File& file : files) {
      RETURN_IF_ERROR(checker_.Add(file));
      RETURN_IF_ERROR(Create(file));
      if (file.kind() != v1::File::REGULAR || file.size() == 0) continue;
      filled.push_back(&file);
      chunks.insert(chunks.end(), file.chunks().begin(), file.chunks().end());
    }
    auto next = filled.begin();
    uint64_t written = 0;
    return server_.ReadBlobs(chunks, [&](std::string_view chunk) -> absl::Status {
      if (stopped_()) return absl::CancelledError("the task was stopped");
      if (next == filled.end() ||
          chunk.size() != std::min<uint64_t>(kChunkBytes, (*next)->size() - written))
        return absl::InvalidArgumentError("a chunk of the tree has the wrong size");
      RETURN_IF_ERROR(Append(**next, chunk, O_APPEND));
      if ((written += chunk.size()) == (*next)->size()) {
        ++next;
        written = 0;
      }
      return absl::OkStatus();
    });
  }

  // A compile may read its inputs' permissions, or copy them to its output.
  absl::Status SetPermissions(const FileList& files) {
    for (const v1::File& file : files) {
      const std::string place = root_ + file.path();
      if (file.kind() == v1::File::REGULAR && file.has_permissions() &&
          chmod(place.c_str(), file.permissions() & 0777) != 0)
        return FileError("write", place);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Create(const v1::File& file) {
    const std::string place = root_ + file.path();
    if (file.kind() == v1::File::REGULAR) return Append(file, "", O_CREAT | O_EXCL);
    const std::string target =
        moved_ && file.target().starts_with('/') ? root_ + file.target() : file.target();
    const int made = file.kind() == v1::File::FOLDER ? mkdir(place.c_str(), 0755)
                                                     : symlink(target.c_str(), place.c_str());
    return made == 0 ? absl::OkStatus() : FileError("create", place);
  }

  absl::Status Append(const v1::File& file, std::string_view bytes, int flags) {
    const std::string place = root_ + file.path();
    const UniqueFd descriptor(open(place.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC | flags,
                                   file.executable() ? 0755 : 0644));
    if (!descriptor.valid()) return FileError("write", place);
    RETURN_IF_ERROR(WriteAll(descriptor.get(), bytes, place));
    const timespec time = absl::ToTimespec(absl::FromUnixNanos(file.modified()));
    const timespec times[] = {time, time};
    if (file.has_modified()) futimens(descriptor.get(), times);
    return absl::OkStatus();
  }

  const Endpoint& server_;
  const std::string& root_;
  const bool moved_;
  const std::function<bool()>& stopped_;
  TreeChecker checker_{"/"};
};

}  // namespace

absl::Status Download(const Endpoint& server, const v1::Task& task, const std::string& root,
                      bool moved, const std::function<bool()>& stopped) {
  RETURN_IF_ERROR(MakeDirectories(root));
  TreeWriter writer(server, root, moved, stopped);
  RETURN_IF_ERROR(writer.Write(task.compile().inputs()));
  RETURN_IF_ERROR(writer.SetPermissions(task.compile().inputs()));
  for (const std::string& id : task.request().tree()) {
    v1::Files piece;
    RETURN_IF_ERROR(server.ReadBlobs({&id, 1}, [&](std::string_view bytes) {
      return piece.ParseFromString(bytes)
                 ? absl::OkStatus()
                 : absl::InvalidArgumentError(absl::StrCat("blob ", id, " is not a list of files"));
    }));
    RETURN_IF_ERROR(writer.Write(piece.files()));
  }
  return absl::OkStatus();
}

}  // namespace lockstep::server
