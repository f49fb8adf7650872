#include "compiler_core/workflows/compile/tracer/tracer.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "compiler_core/trace/raw_file.h"

namespace lockstep::engine::lookup_log {
namespace {

constexpr size_t kNowhere = std::string::npos;

// PTRACE_GET_SYSCALL_INFO, which is newer than the headers that Lockstep is built with.
constexpr int kGetSyscallInfo = 0x420e;
struct SyscallInfo {
  uint8_t operation;
  uint32_t architecture;
  uint64_t instruction_pointer;
  uint64_t stack_pointer;
  int64_t number_or_result;
  uint64_t arguments[6];
  uint32_t filter_data;
};

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

bool IsChange(Kind kind) {
  return kind == Kind::kOverwrite || kind == Kind::kCreate || kind == Kind::kUpdate ||
         kind == Kind::kRemove || kind == Kind::kRename || kind == Kind::kChmod ||
         kind == Kind::kAlter;
}

std::string Proc(pid_t process, const std::string& entry) {
  return "/proc/" + std::to_string(process) + "/" + entry;
}

// These two return an empty path if they fail.
std::string ReadLink(const std::string& link) {
  char target[PATH_MAX];
  return {target,
          static_cast<size_t>(std::max<ssize_t>(readlink(link.c_str(), target, sizeof target), 0))};
}

std::string RealPath(const std::string& path) {
  char real[PATH_MAX];
  return realpath(path.c_str(), real) != nullptr ? real : "";
}

// Resolves the links in all but the last name.
std::string InRealFolder(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const size_t slash = path.rfind('/');
  const std::string folder = RealPath(path.substr(0, slash + 1));
  return folder.empty() ? "" : (folder == "/" ? "" : folder) + path.substr(slash);
}

// For a path such as /dev/fd/3 or /dev/stdin, the link in /proc to that descriptor. Else empty.
std::string DescriptorLink(pid_t process, const std::string& path) {
  for (const auto& [name, number] :
       {std::pair("/dev/stdin", "0"), {"/dev/stdout", "1"}, {"/dev/stderr", "2"}}) {
    if (path == name) return Proc(process, std::string("fd/") + number);
  }
  for (const std::string& folder :
       {std::string("/dev/fd/"), std::string("/proc/self/fd/"), Proc(process, "fd/")}) {
    if (path.starts_with(folder) && path.find('/', folder.size()) == kNowhere)
      return Proc(process, "fd/" + path.substr(folder.size()));
  }
  return "";
}

// Whether the path leads through a process's own link to a folder, as in /proc/12/cwd/a.h.
bool LeadsThroughProcess(std::string_view path) {
  if (!path.starts_with("/proc/") && !path.starts_with("/dev/fd/")) return false;
  const size_t descriptor = path.find("/fd/");
  return path.find("/cwd/") != kNowhere || path.find("/root/") != kNowhere ||
         (descriptor != kNowhere && path.find('/', descriptor + 4) != kNowhere);
}

bool IsSameFile(const struct stat& file, int descriptor) {
  struct stat other{};
  return fstat(descriptor, &other) == 0 && file.st_dev == other.st_dev &&
         file.st_ino == other.st_ino;
}

uint64_t OpenFlags(pid_t process, const Call& call, const uint64_t* arguments) {
  if (call.number != kOpenat2) return arguments[call.flags];
  // The flags are the first member of a structure.
  uint64_t flags = 0;
  const iovec to{&flags, sizeof flags};
  const iovec from{reinterpret_cast<void*>(arguments[call.flags]), sizeof flags};
  return process_vm_readv(process, &to, 1, &from, 1, 0) > 0 ? flags : 0;
}

}  // namespace

// Stops the process at the listed calls alone, and at any call of another architecture.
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

int Tracer::Follow(pid_t command) {
  constexpr int kCallReturns = SIGTRAP | 0x80;
  int status = 0;
  for (;;) {
    const pid_t process = waitpid(-1, &status, __WALL);
    if (process < 0 && errno == EINTR) continue;
    if (process < 0 || (process == command && !WIFSTOPPED(status))) break;
    if (!WIFSTOPPED(status)) {
      pending_.erase(process);
      continue;
    }
    const int event = status >> 16;
    const bool returns = WSTOPSIG(status) == kCallReturns;
    if (event == PTRACE_EVENT_SECCOMP) BeginCall(process);
    if (event == PTRACE_EVENT_EXEC) NoteStart(process);
    if (returns) EndCall(process);
    if (unrepeatable_) return SIGKILL;
    ptrace(pending_.contains(process) ? PTRACE_SYSCALL : PTRACE_CONT, process, 0,
           event == 0 && !returns ? WSTOPSIG(status) : 0);
  }
  // The private view ends with the command, so the later work of a process would be lost.
  int other = 0;
  pid_t left = 0;
  while ((left = waitpid(-1, &other, __WALL | WNOHANG)) > 0 && !WIFSTOPPED(other)) {
  }
  if (left >= 0) Note(Kind::kUnrepeatable, "it leaves a process running");
  return status;
}

void Tracer::Note(Kind kind, const std::string& text) {
  const std::string record = static_cast<char>(kind) + text + '\0';
  if (!IsChange(kind) && !noted_.insert(program_ + '\0' + record).second) return;
  if (std::exchange(logged_program_, program_) != program_)
    log_ += static_cast<char>(Kind::kProgram) + program_ + '\0';
  log_ += record;
  unrepeatable_ = unrepeatable_ || kind == Kind::kUnrepeatable;
}

std::string Tracer::Finish() && {
  for (const std::string& path : changed_) {
    struct stat info{};
    if (lstat(path.c_str(), &info) != 0) info = {};
    char numbers[64];
    snprintf(numbers, sizeof numbers, "%o %lld ", info.st_mode,
             info.st_mtim.tv_sec * 1'000'000'000LL + info.st_mtim.tv_nsec);
    Note(Kind::kFinal, numbers + path);
  }
  if (saw_calls_) Note(Kind::kEnd, "");
  return std::move(log_);
}

void Tracer::EnterProgram(pid_t process) { program_ = ReadLink(Proc(process, "exe")); }

// Reads a C string from the process, in pieces that do not cross a page boundary, since the next
// page may not be mapped.
std::string Tracer::ReadText(pid_t process, uint64_t address) {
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

void Tracer::BeginCall(pid_t process) {
  saw_calls_ = true;
  SyscallInfo info{};
  if (syscall(SYS_ptrace, kGetSyscallInfo, process, sizeof info, &info) < 0 && errno == ESRCH)
    return;
  EnterProgram(process);
  if (info.architecture != kArchitecture) return Note(Kind::kUnseen, "");
  for (const Call& call : kCalls) {
    if (call.number != info.number_or_result) continue;
    if (call.path != kNoArgument || call.folder != kNoArgument) {
      BeginPath(process, call, info.arguments);
    } else if (call.number == SYS_flock) {
      Note(call.kind, "it takes a lock");
    } else if (call.number != SYS_connect ||
               // libc asks whether there is a cache of user names, which is no daemon's work.
               !ReadText(process, info.arguments[1] + sizeof(uint16_t)).ends_with("/nscd/socket")) {
      Note(call.kind, "");
    }
  }
}

void Tracer::BeginPath(pid_t process, const Call& call, const uint64_t* arguments) {
  std::string path = call.path != kNoArgument ? ReadText(process, arguments[call.path]) : "";
  if (constexpr size_t kSize = sizeof kReportPrefix - 1; path.starts_with(kReportPrefix))
    return Note(static_cast<Kind>(path[kSize]), path.substr(std::min(kSize + 1, path.size())));
  const int folder =
      call.folder == kNoArgument ? AT_FDCWD : static_cast<int>(arguments[call.folder]);
  // Without a path, the call is about a descriptor, whose file was looked up when it was opened.
  if (path.empty() && (!IsChange(call.kind) || folder == AT_FDCWD)) return;
  // Build systems name their folder that way, to keep its path out of the output.
  constexpr std::string_view kOwnFolder = "/proc/self/cwd";
  if (path.starts_with(kOwnFolder)) path = "." + path.substr(kOwnFolder.size());
  if (const std::string link = DescriptorLink(process, path); !link.empty())
    return NoteDescriptor(link, call.kind != Kind::kProbe && call.kind != Kind::kExamine);
  if (LeadsThroughProcess(path)) return Note(Kind::kUnseen, "");
  if (!path.starts_with('/')) {
    const std::string place =
        ReadLink(Proc(process, folder == AT_FDCWD ? "cwd" : "fd/" + std::to_string(folder)));
    if (!place.starts_with('/')) return Note(Kind::kUnseen, "");
    path = path.empty() ? place : place + "/" + path;
  }

  Change change{call.kind, path, call.kind == Kind::kOverwrite};
  if (call.flags != kNoArgument) {
    const uint64_t flags = OpenFlags(process, call, arguments);
    if ((flags & O_PATH) != 0 || (flags & O_TMPFILE) == O_TMPFILE)
      return NoteLookup(Kind::kExamine, path);
    NoteOpening(path, flags);
    const bool creates = (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0;
    const bool truncates = (flags & O_TRUNC) != 0;
    if (!creates && !truncates) NoteLookup(Kind::kRead, path);
    if (truncates && (flags & O_CREAT) == 0) NoteLookup(Kind::kProbe, path);
    if ((flags & O_ACCMODE) == O_RDONLY && (flags & O_CREAT) == 0) return;
    change = {creates ? Kind::kCreate : truncates ? Kind::kOverwrite : Kind::kUpdate, path, true};
  }
  if (!IsChange(change.kind)) return NoteLookup(change.kind, path);
  Note(Kind::kAim, path);
  pending_[process].push_back(std::move(change));
}

void Tracer::NoteLookup(Kind kind, const std::string& path) {
  Note(kind, path);
  // The log's reader resolves paths in the user's view, which lacks what the command has made.
  if (!made_link_or_folder_ || path.starts_with("/proc/")) return;
  if (const std::string real = RealPath(path); !real.empty()) Note(kind, real);
}

void Tracer::NoteDescriptor(const std::string& link, bool opens) {
  struct stat info{};
  if (stat(link.c_str(), &info) != 0) return;
  if (std::ranges::any_of(stand_ins_, [&](int each) { return IsSameFile(info, each); })) {
    Note(Kind::kUnrepeatable, "it names a descriptor that it inherited");
  } else if (opens) {
    Note(Kind::kSideEffect, "it opens a descriptor by its name");
  }
}

// The far end of a named pipe and the terminal are outside the private view.
void Tracer::NoteOpening(const std::string& path, uint64_t flags) {
  struct stat info{};
  if (stat(path.c_str(), &info) == 0 && S_ISFIFO(info.st_mode) &&
      !changed_.contains(RealPath(path)))
    Note(Kind::kUnrepeatable, "it opens the pipe " + path);
  // As it starts, bash opens the terminal without blocking, and does not use it.
  if ((path == "/dev/tty" && (flags & O_NONBLOCK) == 0) || path.starts_with("/dev/pts/"))
    Note(Kind::kUnrepeatable, "it opens the terminal");
}

void Tracer::EndCall(pid_t process) {
  const std::vector<Change> changes = std::move(pending_[process]);
  pending_.erase(process);
  SyscallInfo info{};
  EnterProgram(process);
  if (syscall(SYS_ptrace, kGetSyscallInfo, process, sizeof info, &info) < 0)
    return Note(Kind::kUnseen, "");
  for (const Change& change : changes) NoteChange(process, change, info.number_or_result);
}

void Tracer::NoteChange(pid_t process, const Change& change, int64_t result) {
  if (result < 0) {
    NoteLookup(Kind::kProbe, change.path);
    // A private view refuses some changes that the user's would allow. Python does without its
    // bytecode, and the program that gets EXDEV for a rename may copy instead.
    const int error = static_cast<int>(-result);
    if (change.path.find("/__pycache__") != kNowhere) return;
    if (error == EXDEV) Note(Kind::kSideEffect, "it moves " + change.path + " between folders");
    if (error == EROFS || error == EOVERFLOW || error == EACCES || error == EPERM || error == EBUSY)
      Note(Kind::kUnrepeatable, "it cannot change " + change.path + " in a private view");
    return;
  }
  const bool follows =
      change.kind == Kind::kChmod || change.kind == Kind::kAlter || change.kind == Kind::kUpdate;
  std::string path = change.returns_descriptor
                         ? ReadLink(Proc(process, "fd/" + std::to_string(result)))
                     : follows ? RealPath(change.path)
                               : InRealFolder(change.path);
  if (!path.starts_with('/')) return Note(Kind::kUnseen, "");
  struct stat info{};
  if (lstat(path.c_str(), &info) == 0) {
    if (S_ISCHR(info.st_mode) || path.starts_with("/proc/")) return;
    if (IsSameFile(info, STDOUT_FILENO) || IsSameFile(info, STDERR_FILENO))
      return Note(Kind::kSideEffect, "it opens a descriptor by its name");
    if (S_ISDIR(info.st_mode) && change.kind == Kind::kRename)
      return Note(Kind::kUnrepeatable, "it renames a folder to " + path);
    made_link_or_folder_ = made_link_or_folder_ || !S_ISREG(info.st_mode);
  }
  Note(change.kind, path);
  changed_.insert(std::move(path));
}

void Tracer::NoteStart(pid_t process) {
  EnterProgram(process);
  std::string arguments = ReadRaw(Proc(process, "cmdline")).value_or("");
  std::ranges::replace(arguments, '\0', '\n');
  Note(Kind::kStart, arguments);
  const std::string environment = ReadRaw(Proc(process, "environ")).value_or("");
  for (size_t at = 0, end = 0; (end = environment.find('\0', at)) != kNowhere; at = end + 1)
    Note(Kind::kEnvironment, environment.substr(at, end - at));
  // The kernel itself opens the dynamic linker, and the interpreter of a script.
  const std::string maps = ReadRaw(Proc(process, "maps")).value_or("");
  for (size_t at = 0; (at = maps.find(" /", at)) != kNowhere;) {
    const size_t end = maps.find('\n', ++at);
    Note(Kind::kRead, maps.substr(at, end - at));
    at = end;
  }
}

}  // namespace lockstep::engine::lookup_log
