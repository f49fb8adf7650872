#include "base/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

constexpr int kPollMilliseconds = 100;
constexpr size_t kLongestMessage = 500;

bool IsProgram(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::vector<char*> ArgumentPointers(std::span<const std::string> strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string FindProgram(std::string_view program, std::string_view search_path,
                        std::string_view directory) {
  const auto locate = [&](const std::string& path) {
    std::string full = path.starts_with('/') ? path : absl::StrCat(directory, "/", path);
    return IsProgram(full) ? full : std::string();
  };
  if (absl::StrContains(program, '/')) return locate(std::string(program));
  for (const std::string_view entry : absl::StrSplit(search_path, ':')) {
    std::string found = locate(absl::StrCat(entry.empty() ? "." : entry, "/", program));
    if (!found.empty()) return found;
  }
  return "";
}

absl::StatusOr<pid_t> Spawn(std::span<const std::string> command,
                            std::span<const std::string> environment,
                            const std::vector<int>& descriptors, SpawnMode mode) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < std::ssize(descriptors); ++fd) {
    if (descriptors[fd] != fd) posix_spawn_file_actions_adddup2(&actions, descriptors[fd], fd);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  if (mode == SpawnMode::kNewSession) {
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  pid_t child = 0;
  const int error =
      posix_spawn(&child, command[0].c_str(), &actions, &attributes,
                  ArgumentPointers(command).data(), ArgumentPointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", command[0]));
  return child;
}

int Reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

Pipe::Pipe() {
  int ends[2] = {-1, -1};
  if (pipe2(ends, O_CLOEXEC) != 0) return;
  reader = UniqueFd(ends[0]);
  writer = UniqueFd(ends[1]);
}

absl::StatusOr<std::string> RunHelper(std::span<const std::string> command,
                                      std::span<const std::string> environment,
                                      std::string_view input, absl::FunctionRef<bool()> stopped) {
  const UniqueFd given(memfd_create("input", MFD_CLOEXEC));
  const UniqueFd errors(memfd_create("errors", MFD_CLOEXEC));
  Pipe pipe;
  if (!given.valid() || !errors.valid() || !pipe.writer.valid())
    return FileError("start", command[0]);
  RETURN_IF_ERROR(WriteAll(given.get(), input, command[0]));
  lseek(given.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const pid_t child,
                   Spawn(command, environment, {given.get(), pipe.writer.get(), errors.get()}));
  pipe.writer = UniqueFd();

  std::string output;
  for (ssize_t count = -1; count != 0;) {
    if (stopped()) {
      kill(-child, SIGKILL);
      Reap(child);
      return absl::DeadlineExceededError(absl::StrCat(command[0], " did not end in time"));
    }
    char buffer[1 << 16];
    pollfd ready{pipe.reader.get(), POLLIN, 0};
    if (poll(&ready, 1, kPollMilliseconds) > 0 &&
        (count = read(ready.fd, buffer, sizeof buffer)) > 0)
      output.append(buffer, count);
  }
  if (Reap(child) == 0) return output;
  lseek(errors.get(), 0, SEEK_SET);
  std::string message = ReadAll(errors.get(), command[0]).value_or("");
  absl::StripAsciiWhitespace(&message);
  return absl::UnknownError(absl::StrCat(command[0], " failed", message.empty() ? "" : ": ",
                                         message.substr(0, kLongestMessage)));
}

absl::StatusOr<std::string> CaptureOutput(std::span<const std::string> command,
                                          std::span<const std::string> environment) {
  return RunHelper(command, environment, "", [] { return false; });
}

}  // namespace lockstep
