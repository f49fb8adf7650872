// lockstep-lookups LOG LIBRARY (file|pipe) INPUT DESCRIPTORS COMMAND...: runs a compile, and logs
// all that it or a child looks up or changes. A preloaded library would miss the dynamic linker and
// static programs, and a cache key must miss nothing. See lookup_log.h for the log.
//
// LIBRARY is liblockstep_getenv.so. The command's standard input is a file or a pipe with the
// content of INPUT. DESCRIPTORS, such as "3,7", are those that the user's compiler would inherit.
// They cannot be given to a run whose effects are thrown away, so the command gets a socket in
// their place, which afterwards shows whether it was read or written.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/trace/raw_file.h"
#include "compiler_core/workflows/compile/tracer/tracer.h"

namespace lockstep::engine::lookup_log {
namespace {

void Require(bool done, const char* action) {
  if (done) return;
  fprintf(stderr, "lockstep: cannot %s: %s\n", action, strerror(errno));
  _exit(126);
}

int BytesWaiting(int descriptor) {
  int count = 0;
  ioctl(descriptor, FIONREAD, &count);
  return count;
}

// Returns the size of the input, of which BytesWaiting then tells the rest.
int OpenStandardInput(bool as_pipe, const char* path) {
  int ends[2] = {OpenRaw(path, O_RDONLY), -1};
  if (as_pipe) {
    const std::string content = ReadRaw(path).value_or("");
    Require(pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0, "make a pipe");
    fcntl(ends[1], F_SETPIPE_SZ, static_cast<int>(content.size()));
    Require(write(ends[1], content.data(), content.size()) == std::ssize(content), "fill a pipe");
    close(ends[1]);
  }
  Require(dup2(ends[0], STDIN_FILENO) >= 0, "open standard input");
  return BytesWaiting(STDIN_FILENO);
}

// One socket that stands for all inherited descriptors. It holds one byte, and never blocks.
class StandIn {
 public:
  explicit StandIn(char* list) {
    int free = STDERR_FILENO + 1;
    for (const char* word = strtok(list, ","); word != nullptr; word = strtok(nullptr, ","))
      free = std::max(free, numbers_.emplace_back(static_cast<int>(strtol(word, nullptr, 10))) + 1);
    int ends[2];
    Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0 &&
                write(ends[1], "\n", 1) == 1 && shutdown(ends[1], SHUT_WR) == 0,
            "make a socket");
    given_ = fcntl(ends[0], F_DUPFD_CLOEXEC, free);
    kept_ = ends[1];
  }

  void Install() const {
    for (const int number : numbers_) Require(dup2(given_, number) >= 0, "pass on a descriptor");
  }

  int descriptor() const { return given_; }
  bool WasUsed() const { return BytesWaiting(given_) != 1 || BytesWaiting(kept_) != 0; }

 private:
  std::vector<int> numbers_;
  int given_ = -1;
  int kept_ = -1;
};

[[noreturn]] void Main(std::span<char*> words) {
  const int input_size = OpenStandardInput(strcmp(words[2], "pipe") == 0, words[3]);
  const StandIn stand_in(words[4]);
  int go[2];
  Require(pipe2(go, O_CLOEXEC) == 0, "make a pipe");
  const pid_t child = fork();
  Require(child >= 0, "fork");
  if (child == 0) {
    close(go[1]);
    // With no tracer, the filter would make the calls fail that it stops at.
    if (char traced = 0; read(go[0], &traced, 1) == 1 && InstallFilter()) {
      const char* own = getenv("LD_PRELOAD");
      const std::string libraries = (own != nullptr ? std::string(own) + ":" : "") + words[1];
      setenv("LD_PRELOAD", libraries.c_str(), 1);
    }
    stand_in.Install();
    execvp(words[5], &words[5]);
    fprintf(stderr, "%s: %s\n", words[5], strerror(errno));
    _exit(127);
  }
  const int options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                      PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD |
                      PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, child, 0, options) == 0)
    Require(write(go[1], "1", 1) == 1, "start the command");
  close(go[1]);

  Tracer tracer({STDIN_FILENO, stand_in.descriptor()});
  const int status = tracer.Follow(child);
  if (stand_in.WasUsed())
    tracer.Note(Kind::kUnrepeatable, "it uses a descriptor that it inherited");
  tracer.Note(Kind::kInputUsed, std::to_string(input_size - BytesWaiting(STDIN_FILENO)));
  tracer.Note(Kind::kExitCode,
              std::to_string(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)));
  const std::string log = std::move(tracer).Finish();
  FILE* file = fopen(words[0], "we");
  Require(
      file != nullptr && fwrite(log.data(), 1, log.size(), file) == log.size() && fclose(file) == 0,
      "write the log of lookups");
  // The command's exit code is in the log. Exiting with it would make the runner repeat the run to
  // diagnose the failure, which is needless: the launcher then runs the real compiler.
  _exit(0);
}

}  // namespace
}  // namespace lockstep::engine::lookup_log

int main(int count, char** arguments) {
  if (count < 7) return 2;
  lockstep::engine::lookup_log::Main({arguments + 1, static_cast<size_t>(count - 1)});
}
