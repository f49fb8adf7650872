// lockstep-lookups LOG COMMAND...: runs a command unchanged, and logs each path that it or a child
// asks the kernel about. A preloaded library would miss the dynamic linker and static programs, and
// a cache key must miss nothing. See lookup_log.h for the log.

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/compile/lookup_log.h"
#include "compiler_core/probes/raw_file.h"

namespace lockstep {
namespace {

using lookup_log::Kind;

// These are newer than the headers that Lockstep is built with, and the same on every architecture.
constexpr int kOpenat2 = 437;
constexpr int kFaccessat2 = 439;
constexpr int kGetSyscallInfo = 0x420e;
struct SyscallInfo {
  uint8_t operation;
  uint32_t architecture;
  uint64_t instruction_pointer;
  uint64_t stack_pointer;
  uint64_t number;
  uint64_t arguments[6];
  uint32_t filter_data;
};

constexpr int kNoArgument = -1;

// Which arguments of a system call name a path. A call with two paths has two entries.
struct Call {
  int number;
  Kind kind;
  int folder;
  int path;
  // For open: the flags that say whether it writes.
  int flags = kNoArgument;
};

constexpr Call kCalls[] = {
#ifdef SYS_open
    {SYS_open, Kind::kRead, kNoArgument, 0, 1},
    {SYS_creat, Kind::kWrite, kNoArgument, 0},
    {SYS_stat, Kind::kExamine, kNoArgument, 0},
    {SYS_lstat, Kind::kExamine, kNoArgument, 0},
    {SYS_access, Kind::kExamine, kNoArgument, 0},
    {SYS_readlink, Kind::kExamine, kNoArgument, 0},
    {SYS_mkdir, Kind::kMakeFolder, kNoArgument, 0},
    {SYS_rename, Kind::kRead, kNoArgument, 0},
    {SYS_rename, Kind::kWrite, kNoArgument, 1},
    {SYS_link, Kind::kRead, kNoArgument, 0},
    {SYS_link, Kind::kWrite, kNoArgument, 1},
    {SYS_symlink, Kind::kWrite, kNoArgument, 1},
#endif
    {SYS_openat, Kind::kRead, 0, 1, 2},
    {kOpenat2, Kind::kRead, 0, 1},
    {SYS_execve, Kind::kRead, kNoArgument, 0},
    {SYS_execveat, Kind::kRead, 0, 1},
    {SYS_chdir, Kind::kExamine, kNoArgument, 0},
    {SYS_newfstatat, Kind::kExamine, 0, 1},
    {SYS_statx, Kind::kExamine, 0, 1},
    {SYS_faccessat, Kind::kExamine, 0, 1},
    {kFaccessat2, Kind::kExamine, 0, 1},
    {SYS_readlinkat, Kind::kExamine, 0, 1},
    {SYS_mkdirat, Kind::kMakeFolder, 0, 1},
    {SYS_renameat, Kind::kRead, 0, 1},
    {SYS_renameat, Kind::kWrite, 2, 3},
    {SYS_renameat2, Kind::kRead, 0, 1},
    {SYS_renameat2, Kind::kWrite, 2, 3},
    {SYS_linkat, Kind::kRead, 0, 1},
    {SYS_linkat, Kind::kWrite, 2, 3},
    {SYS_symlinkat, Kind::kWrite, 1, 2},
    // What a server elsewhere reads for it cannot be seen.
    {SYS_connect, Kind::kUnseen, kNoArgument, kNoArgument},
};

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// Stops the process at those calls alone, and at any call of another architecture.
bool InstallFilter() {
  const sock_filter trace = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
  std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0), trace,
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const Call& call : kCalls) {
    code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(call.number), 0, 1));
    code.push_back(trace);
  }
  code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

std::string Proc(pid_t process, const std::string& entry) {
  return "/proc/" + std::to_string(process) + "/" + entry;
}

class Tracer {
 public:
  // Returns the command's wait status.
  int Follow(pid_t command) {
    for (int status = 0;;) {
      const pid_t process = waitpid(-1, &status, __WALL);
      if (process < 0 && errno == EINTR) continue;
      if (process < 0 || (process == command && !WIFSTOPPED(status))) return status;
      if (!WIFSTOPPED(status)) continue;
      const int event = status >> 16;
      if (event == PTRACE_EVENT_SECCOMP) NoteCall(process);
      if (event == PTRACE_EVENT_EXEC) NoteInterpreters(process);
      ptrace(PTRACE_CONT, process, 0, event == 0 ? WSTOPSIG(status) : 0);
    }
  }

  void Note(Kind kind, const std::string& path) {
    const std::string record = static_cast<char>(kind) + path + '\0';
    if (noted_.insert(record).second) log_ += record;
  }

  const std::string& log() const { return log_; }
  // Where tracing works, there is at least the call that starts the command.
  bool saw_calls() const { return saw_calls_; }

 private:
  // Such a path names a file in a folder that only a process knows.
  static bool LeadsThroughProcess(std::string_view path) {
    if (!path.starts_with("/proc/") && !path.starts_with("/dev/fd/")) return false;
    constexpr size_t kNowhere = std::string_view::npos;
    const size_t descriptor = path.find("/fd/");
    return path.find("/cwd/") != kNowhere || path.find("/root/") != kNowhere ||
           (descriptor != kNowhere && path.find('/', descriptor + 4) != kNowhere);
  }

  // In pieces that cross no page, since the next may not be mapped.
  std::string ReadText(pid_t process, uint64_t address) {
    constexpr size_t kPiece = 256;
    std::string text;
    while (address != 0 && text.size() < PATH_MAX) {
      char buffer[kPiece];
      const size_t size = kPiece - address % kPiece;
      const iovec to{buffer, size};
      const iovec from{reinterpret_cast<void*>(address), size};
      if (process_vm_readv(process, &to, 1, &from, 1, 0) < 0) {
        if (errno != EFAULT && errno != ESRCH) Note(Kind::kUnseen, "");
        return "";
      }
      text.append(buffer, strnlen(buffer, size));
      address = memchr(buffer, 0, size) != nullptr ? 0 : address + size;
    }
    return text;
  }

  void NotePath(pid_t process, const Call& call, const uint64_t* arguments) {
    std::string path = ReadText(process, arguments[call.path]);
    if (path.empty()) return;
    // Build systems name their folder that way, to keep its path out of the output.
    constexpr std::string_view kOwnFolder = "/proc/self/cwd";
    if (path.starts_with(kOwnFolder)) path = "." + path.substr(kOwnFolder.size());
    if (LeadsThroughProcess(path)) return Note(Kind::kUnseen, "");
    if (!path.starts_with('/')) {
      const int folder =
          call.folder == kNoArgument ? AT_FDCWD : static_cast<int>(arguments[call.folder]);
      const std::string link =
          Proc(process, folder == AT_FDCWD ? "cwd" : "fd/" + std::to_string(folder));
      char place[PATH_MAX];
      const ssize_t size = readlink(link.c_str(), place, sizeof place);
      if (size <= 0) return Note(Kind::kUnseen, "");
      path = std::string(place, size) + "/" + path;
    }
    if (call.flags == kNoArgument) return Note(call.kind, path);
    const uint64_t flags = arguments[call.flags];
    if ((flags & O_PATH) != 0 || (flags & O_TMPFILE) == O_TMPFILE)
      return Note(Kind::kExamine, path);
    if ((flags & (O_TRUNC | O_EXCL)) == 0) Note(Kind::kRead, path);
    if ((flags & O_ACCMODE) != O_RDONLY || (flags & O_CREAT) != 0) Note(Kind::kWrite, path);
  }

  void NoteCall(pid_t process) {
    saw_calls_ = true;
    SyscallInfo info{};
    if (syscall(SYS_ptrace, kGetSyscallInfo, process, sizeof info, &info) < 0 && errno == ESRCH)
      return;
    if (info.architecture != kArchitecture) return Note(Kind::kUnseen, "");
    for (const Call& call : kCalls) {
      if (static_cast<uint64_t>(call.number) != info.number) continue;
      if (call.path != kNoArgument) {
        NotePath(process, call, info.arguments);
      } else if (!ReadText(process, info.arguments[1] + sizeof(uint16_t))
                      .ends_with("/nscd/socket")) {
        // But for libc's question whether there is a cache of user names.
        Note(call.kind, "");
      }
    }
  }

  // The kernel itself opens the dynamic linker, and the interpreter of a script.
  void NoteInterpreters(pid_t process) {
    const std::string maps = ReadRaw(Proc(process, "maps")).value_or("");
    for (size_t at = 0; (at = maps.find(" /", at)) != std::string::npos;) {
      const size_t end = maps.find('\n', ++at);
      Note(Kind::kRead, maps.substr(at, end - at));
      at = end;
    }
  }

  std::set<std::string> noted_;
  std::string log_;
  bool saw_calls_ = false;
};

[[noreturn]] void Main(const char* log, char** command) {
  int go[2];
  if (pipe2(go, O_CLOEXEC) != 0) _exit(126);
  const pid_t child = fork();
  if (child < 0) _exit(126);
  if (child == 0) {
    close(go[1]);
    // With no tracer, the filter would make those calls fail.
    if (char traced = 0; read(go[0], &traced, 1) == 1) InstallFilter();
    execvp(command[0], command);
    fprintf(stderr, "%s: %s\n", command[0], strerror(errno));
    _exit(127);
  }
  const int options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                      PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, child, 0, options) == 0 && write(go[1], "1", 1) != 1) _exit(126);
  close(go[1]);

  Tracer tracer;
  const int status = tracer.Follow(child);
  if (tracer.saw_calls()) tracer.Note(Kind::kEnd, "");
  if (FILE* file = fopen(log, "we")) {
    fwrite(tracer.log().data(), 1, tracer.log().size(), file);
    fclose(file);
  }
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace
}  // namespace lockstep

int main(int count, char** arguments) {
  if (count < 3) return 2;
  lockstep::Main(arguments[1], arguments + 2);
}
