#include "client/launcher/inheritance.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/files.h"
#include "base/subprocess.h"

namespace lockstep::client {
namespace {

// Standard input has to fit into one request.
constexpr off_t kLargestFile = 8 << 20;
constexpr int kLargestPipe = 1 << 20;
constexpr int kWriterMilliseconds = 2000;

bool PeekAtFile(off_t size, std::string& content) {
  const off_t start = lseek(STDIN_FILENO, 0, SEEK_CUR);
  if (start < 0 || size - start > kLargestFile) return false;
  content.resize(std::max<off_t>(size - start, 0));
  // Files in /proc hold more than their size says.
  char more = 0;
  return pread(STDIN_FILENO, content.data(), content.size(), start) == std::ssize(content) &&
         pread(STDIN_FILENO, &more, 1, std::max(start, size)) == 0;
}

// tee() copies what waits in a pipe and leaves it there.
bool PeekAtPipe(std::string& content) {
  fcntl(STDIN_FILENO, F_SETPIPE_SZ, kLargestPipe);
  pollfd hang_up{STDIN_FILENO, 0, 0};
  int size = 0;
  if (poll(&hang_up, 1, kWriterMilliseconds) != 1 || ioctl(STDIN_FILENO, FIONREAD, &size) != 0)
    return false;
  const Pipe copy;
  fcntl(copy.writer.get(), F_SETPIPE_SZ, kLargestPipe);
  content.resize(size);
  return size == 0 || (tee(STDIN_FILENO, copy.writer.get(), size, SPLICE_F_NONBLOCK) == size &&
                       read(copy.reader.get(), content.data(), size) == size);
}

}  // namespace

void ListDescriptors(v1::CompileRequest& request) {
  for (const std::string& name :
       ListDirectory("/proc/self/fd").value_or(std::vector<std::string>())) {
    if (int number = 0;
        absl::SimpleAtoi(name, &number) && number > STDERR_FILENO && fcntl(number, F_GETFD) == 0)
      request.add_descriptors(number);
  }
}

bool PeekAtStandardInput(v1::CompileRequest& request) {
  struct stat info{};
  struct stat null{};
  if (fstat(STDIN_FILENO, &info) != 0 || stat("/dev/null", &null) != 0) return false;
  std::string content;
  const bool whole = S_ISREG(info.st_mode) ? PeekAtFile(info.st_size, content)
                     : S_ISFIFO(info.st_mode)
                         ? PeekAtPipe(content)
                         : S_ISCHR(info.st_mode) && info.st_rdev == null.st_rdev;
  if (!whole) return false;
  request.set_standard_input(std::move(content));
  request.set_standard_input_is_file(!S_ISFIFO(info.st_mode));
  return true;
}

void ConsumeStandardInput(uint64_t count) {
  char buffer[16384];
  for (ssize_t taken = 0;
       count != 0 && (taken = read(STDIN_FILENO, buffer, std::min(count, sizeof buffer))) > 0;)
    count -= taken;
}

}  // namespace lockstep::client
