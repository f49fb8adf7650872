#include "base/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace lockstep {
namespace {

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

absl::StatusOr<std::string> CaptureOutput(std::span<const std::string> command,
                                          std::span<const std::string> environment) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return FileError("start", command[0]);
  const UniqueFd reader(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, command[0].c_str(), &actions, nullptr, ArgumentPointers(command).data(),
                  ArgumentPointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", command[0]));

  absl::StatusOr<std::string> output = ReadAll(reader.get(), command[0]);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) return absl::UnknownError(absl::StrCat(command[0], " failed"));
  return output;
}

}  // namespace lockstep
