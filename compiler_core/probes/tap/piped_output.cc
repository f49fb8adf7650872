#include "compiler_core/probes/tap/piped_output.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "compiler_core/probes/tap/piped_result.h"
#include "compiler_core/trace/raw_file.h"

namespace lockstep::engine {
namespace {

void Copy(int from, int to) {
  char buffer[65536];
  ssize_t count = 0;
  for (off_t at = 0; (count = pread(from, buffer, sizeof buffer, at)) > 0;) {
    const ssize_t written = write(to, buffer, count);
    if (written < 0 && errno != EINTR && errno != EAGAIN) return;
    if (written > 0) at += written;
  }
}

// Writes the content to a temporary file and deletes that again. The preloaded library digests and
// saves a file as it is deleted.
void ShowToRun(int content, const char* temporary_folder) {
  std::string folder = std::string(temporary_folder) + "/lockstep-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return;
  const std::string path = folder + std::string(kPipedResult);
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  Copy(content, file);
  close(file);
  unlink(path.c_str());
  rmdir(folder.c_str());
}

}  // namespace

PipedOutput::PipedOutput() {
  struct stat status = {};
  if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  held_ = memfd_create("lockstep-output", MFD_CLOEXEC);
  if (held_ >= 0) pipe_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (pipe_ >= 0) syscall(SYS_dup3, held_, STDOUT_FILENO, 0);
}

void PipedOutput::Release() {
  if (pipe_ < 0) return;
  syscall(SYS_dup3, pipe_, STDOUT_FILENO, 0);
  close(std::exchange(pipe_, -1));
  const char* folder = getenv("TMPDIR");
  ShowToRun(held_, folder != nullptr && access(folder, W_OK) == 0 ? folder : "/tmp");
  Copy(held_, STDOUT_FILENO);
}

}  // namespace lockstep::engine
