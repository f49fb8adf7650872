#include "server/rpc/socket_path.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace lockstep::server {
namespace {

// Locks the socket's folder. Any user can hold that lock on a shared folder such as /tmp, so the
// wait is bounded.
void TakeTurn(int folder) {
  const absl::Time deadline = absl::Now() + absl::Seconds(2);
  while (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && absl::Now() < deadline) {
    absl::SleepFor(absl::Milliseconds(10));
  }
}

absl::Status Refuse(const std::string& path, std::string_view reason) {
  return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", path, ": ", reason));
}

}  // namespace

absl::StatusOr<UniqueFd> ClaimSocketPath(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return Refuse(path, "the path is too long");
  path.copy(address.sun_path, path.size());

  const std::string folder_path(DirectoryName(path));
  UniqueFd folder(open(folder_path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid() || access(folder_path.c_str(), W_OK) != 0)
    return FileError("listen on", path);
  TakeTurn(folder.get());

  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) {
    if (errno == ENOENT) return folder;
    return FileError("listen on", path);
  }
  if (!S_ISSOCK(info.st_mode)) return Refuse(path, "it exists and is not a socket");
  const UniqueFd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EAGAIN) {
    return Refuse(path, "another server is listening there");
  }
  if (errno != ECONNREFUSED || unlink(path.c_str()) != 0) return FileError("listen on", path);
  return folder;
}

}  // namespace lockstep::server
