#include "compiler_core/binary/filter.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/subprocess.h"

namespace lockstep::engine::binary {
namespace {

constexpr int kFirstInput = 3;
constexpr size_t kOutputLimit = size_t{256} << 20;

// A descriptor of at least `lowest`, so that putting one input in its place closes no other.
UniqueFd MemoryFile(std::string_view content, int lowest) {
  const UniqueFd file(memfd_create("lockstep", MFD_CLOEXEC));
  while (!content.empty()) {
    const ssize_t count = write(file.get(), content.data(), content.size());
    if (count < 0 && errno != EINTR) return UniqueFd();
    if (count > 0) content.remove_prefix(count);
  }
  return UniqueFd(fcntl(file.get(), F_DUPFD_CLOEXEC, lowest));
}

std::optional<std::string> ReadWithin(int fd, std::chrono::milliseconds time_limit) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  std::string output;
  char buffer[1 << 16];
  while (output.size() < kOutputLimit) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) break;
    pollfd wanted = {.fd = fd, .events = POLLIN};
    if (poll(&wanted, 1, static_cast<int>(left.count())) <= 0) continue;
    const ssize_t count = read(fd, buffer, sizeof buffer);
    if (count == 0) return output;
    if (count > 0) output.append(buffer, count);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> RunFilter(std::vector<std::string> command,
                                     const std::vector<std::string_view>& inputs,
                                     std::string_view search_path,
                                     std::chrono::milliseconds time_limit) {
  std::vector<UniqueFd> files;
  for (const std::string_view input : inputs) {
    files.push_back(MemoryFile(input, kFirstInput + static_cast<int>(inputs.size())));
    if (!files.back().valid()) return std::nullopt;
  }
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return std::nullopt;
  const UniqueFd reader(ends[0]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  for (int target = kFirstInput; const UniqueFd& file : files) {
    posix_spawn_file_actions_adddup2(&actions, file.get(), target);
    command.push_back(absl::StrCat("/proc/self/fd/", target++));
  }
  const std::vector<std::string> environment = {absl::StrCat("PATH=", search_path)};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, command[0].c_str(), &actions, nullptr, ArgumentPointers(command).data(),
                  ArgumentPointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) return std::nullopt;

  std::optional<std::string> output = ReadWithin(reader.get(), time_limit);
  if (!output) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0 ? output : std::nullopt;
}

}  // namespace lockstep::engine::binary
