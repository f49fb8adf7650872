#include "compiler_core/binary/filter.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/subprocess.h"

namespace lockstep::engine::binary {
namespace {

constexpr int kFirstInput = 3;
constexpr size_t kOutputLimit = size_t{256} << 20;

// Returns an in-memory file that holds `content`. Its descriptor is at least `lowest`, so that
// moving one input to its number in the child cannot overwrite another input.
UniqueFd MemoryFile(std::string_view content, int lowest) {
  const UniqueFd file(memfd_create("lockstep", MFD_CLOEXEC));
  if (!WriteAll(file.get(), content, "memory").ok()) return UniqueFd();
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
  const UniqueFd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  Pipe pipe;
  if (!null.valid() || !pipe.writer.valid()) return std::nullopt;
  std::vector<int> descriptors = {null.get(), pipe.writer.get(), null.get()};
  std::vector<UniqueFd> files;
  for (const std::string_view input : inputs) {
    files.push_back(MemoryFile(input, kFirstInput + static_cast<int>(inputs.size())));
    if (!files.back().valid()) return std::nullopt;
    command.push_back(absl::StrCat("/proc/self/fd/", descriptors.size()));
    descriptors.push_back(files.back().get());
  }
  const std::string environment[] = {absl::StrCat("PATH=", search_path)};
  const absl::StatusOr<pid_t> child =
      Spawn(command, environment, descriptors, SpawnMode::kSameSession);
  if (!child.ok()) return std::nullopt;
  pipe.writer = UniqueFd();

  std::optional<std::string> output = ReadWithin(pipe.reader.get(), time_limit);
  if (!output) kill(*child, SIGKILL);
  return Reap(*child) == 0 ? output : std::nullopt;
}

}  // namespace lockstep::engine::binary
