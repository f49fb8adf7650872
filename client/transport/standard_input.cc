#include "client/transport/standard_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace lockstep::client {
namespace {

constexpr size_t kBufferBytes = 64 << 10;
constexpr int kPollMilliseconds = 50;

bool HasNoInput(int fd, const struct stat& info) {
  struct stat null{};
  return isatty(fd) != 0 || S_ISDIR(info.st_mode) || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ||
         (S_ISCHR(info.st_mode) && stat("/dev/null", &null) == 0 && null.st_rdev == info.st_rdev);
}

// The size that stat gives is not used, since files under /proc have none.
std::optional<std::string> PeekFile(int fd, size_t most) {
  const off_t start = lseek(fd, 0, SEEK_CUR);
  std::string content;
  for (char buffer[kBufferBytes]; content.size() <= most;) {
    const ssize_t count = pread(fd, buffer, sizeof buffer, start + std::ssize(content));
    if (count == 0) return content;
    if (count < 0) break;
    content.append(buffer, count);
  }
  return std::nullopt;
}

std::optional<std::string> PeekStream(int fd, bool is_socket, size_t most) {
  pollfd stream{.fd = fd, .events = POLLRDHUP};
  int size = 0;
  if (poll(&stream, 1, 0) != 1 || (stream.revents & (POLLHUP | POLLRDHUP)) == 0 ||
      ioctl(fd, FIONREAD, &size) != 0 || std::cmp_greater(size, most))
    return std::nullopt;
  std::string content(size, '\0');
  if (size == 0) return content;
  if (is_socket) {
    if (recv(fd, content.data(), size, MSG_PEEK | MSG_DONTWAIT) == size) return content;
    return std::nullopt;
  }
  // tee(2) copies from one pipe to another without consuming.
  const Pipe copy;
  fcntl(copy.writer.get(), F_SETPIPE_SZ, fcntl(fd, F_GETPIPE_SZ));
  if (tee(fd, copy.writer.get(), size, SPLICE_F_NONBLOCK) == size &&
      read(copy.reader.get(), content.data(), size) == size)
    return content;
  return std::nullopt;
}

}  // namespace

std::optional<std::string> PeekInput(int fd, size_t most) {
  struct stat info{};
  if (fstat(fd, &info) != 0 || HasNoInput(fd, info)) return "";
  if (S_ISREG(info.st_mode)) return PeekFile(fd, most);
  if (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode))
    return PeekStream(fd, S_ISSOCK(info.st_mode), most);
  return std::nullopt;
}

absl::StatusOr<std::string> ReadInput(int fd, size_t most, absl::Duration patience,
                                      const std::atomic<bool>& interrupted) {
  const absl::Time deadline = absl::Now() + patience;
  std::string content;
  for (char buffer[kBufferBytes]; content.size() <= most;) {
    if (interrupted) return absl::CancelledError("the check was interrupted");
    if (absl::Now() > deadline)
      return absl::DeadlineExceededError(
          absl::StrCat("standard input did not end within ", absl::FormatDuration(patience)));
    if (pollfd input{.fd = fd, .events = POLLIN}; poll(&input, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count = read(fd, buffer, sizeof buffer);
    if (count == 0) return content;
    if (count < 0 && errno != EINTR && errno != EAGAIN) return FileError("read", "standard input");
    if (count > 0) content.append(buffer, count);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("standard input is over ", SizeText(most),
                   ": put it in a file, and check a command such as sh -c 'COMMAND < FILE'"));
}

}  // namespace lockstep::client
