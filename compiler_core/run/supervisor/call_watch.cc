#include "compiler_core/run/supervisor/call_watch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <set>
#include <thread>
#include <utility>

#include "compiler_core/run/supervisor/system.h"
#include "compiler_core/run/supervisor/watched_calls.h"

namespace lockstep::engine::supervisor {
namespace {

namespace fs = std::filesystem;
using enum WatchedCall::Action;

// From <linux/seccomp.h> of Linux 5.5, which older distributions lack.
struct Notification {
  uint64_t id;
  uint32_t thread;
  uint32_t flags;
  seccomp_data call;
};
struct Answer {
  uint64_t id;
  int64_t value;
  int32_t error;
  uint32_t flags;
};
constexpr unsigned long kReceive = _IOWR('!', 0, Notification);
constexpr unsigned long kSend = _IOWR('!', 1, Answer);
constexpr unsigned kNewListener = 1 << 3;
constexpr uint32_t kLetCallGoOn = 1;

constexpr int kMostLinks = 40;

// Before Linux 5.5, a watched call could only be refused.
bool CallsCanGoOn() {
  utsname system{};
  uname(&system);
  return strverscmp(system.release, "5.5") >= 0;
}

// Up to `size` bytes of the caller's memory, or fewer where its mapping ends.
std::string ReadMemory(const Notification& notice, uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const iovec local{bytes.data(), size};
  // process_vm_readv transfers each piece whole or not at all. So end the first piece at a page
  // boundary, in case the next page is not mapped.
  const size_t first = std::min<size_t>(size, PATH_MAX - address % PATH_MAX);
  const iovec remote[] = {{reinterpret_cast<void*>(address), first},
                          {reinterpret_cast<void*>(address + first), size - first}};
  const ssize_t count =
      process_vm_readv(static_cast<pid_t>(notice.thread), &local, 1, remote, 2, 0);
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

// Returns a path by which the supervisor reaches the file that `at` and `path` name in the calling
// process. It goes through /proc/PID where necessary.
fs::path SupervisorsName(const Notification& notice, int at, const std::string& path) {
  const std::string process = "/proc/" + std::to_string(notice.thread);
  for (const auto& [prefix, meaning] : {std::pair("/proc/self", ""),
                                        {"/proc/thread-self", ""},
                                        {"/dev/fd", "/fd"},
                                        {"/dev/stdin", "/fd/0"},
                                        {"/dev/stdout", "/fd/1"},
                                        {"/dev/stderr", "/fd/2"}}) {
    if (LiesIn(path, prefix)) return process + meaning + path.substr(strlen(prefix));
  }
  const fs::path start = process + (at == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(at));
  return path.empty() ? start : start / path;
}

// Returns the path with its symbolic links resolved. The file need not exist. Returns "" if its
// folder does not.
std::string Resolve(fs::path name, bool follow) {
  std::error_code error;
  if (!name.has_filename()) name = name.parent_path();
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path folder = fs::canonical(name.parent_path(), error);
    if (error) return "";
    name = (folder / name.filename()).lexically_normal();
    if (!name.has_filename()) name = name.parent_path();
    if (!follow || !fs::is_symlink(name, error)) return name;
    name = folder / fs::read_symlink(name, error);
  }
  return "";
}

class Watcher {
 public:
  explicit Watcher(const Plan& plan) : plan_(plan) {
    clock_gettime(CLOCK_REALTIME_COARSE, &started_);
  }

  void Serve(int listener) {
    for (;;) {
      Notification notice{};
      if (ioctl(listener, kReceive, &notice) != 0) {
        if (errno == EINTR || errno == ENOENT) continue;  // The caller was interrupted.
        close(listener);
        return;
      }
      int error = 0;
      for (const WatchedCall& call : WatchedCalls()) {
        if (call.number == notice.call.nr) error = std::max(error, Examine(notice, call));
      }
      Answer answer{notice.id, 0, -error, error == 0 ? kLetCallGoOn : 0};
      ioctl(listener, kSend, &answer);
    }
  }

 private:
  // Each Examine function reports what the runner has to know of a call. It returns the errno with
  // which the call is to fail, or zero to let the call go on.
  int Examine(const Notification& notice, const WatchedCall& call) {
    const auto argument = [&](int index) { return index >= 0 ? notice.call.args[index] : 0; };
    if (call.action == kBind || call.action == kConnect) {
      const size_t size = std::min<size_t>(argument(call.path + 1), sizeof(sockaddr_un));
      return ExamineAddress(notice, call.action, ReadMemory(notice, argument(call.path), size));
    }
    std::string path = ReadMemory(notice, argument(call.path), PATH_MAX);
    if (path.empty() && argument(call.path) != 0) return 0;
    path.resize(strlen(path.c_str()));

    uint64_t flags = argument(call.flags);
    if (call.action == kOpenHow) {
      const std::string how = ReadMemory(notice, std::exchange(flags, 0), sizeof flags);
      memcpy(&flags, how.data(), how.size());
    }
    WatchedCall::Action action = call.action;
    if (action == kExamine) return ExamineRead(path);
    bool follow = action == kSetFlags || action == kOverwrite ||
                  (action == kChange && (path.empty() || (flags & AT_SYMLINK_NOFOLLOW) == 0));
    if (action == kOpen || action == kOpenHow) {
      if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == 0 || (flags & O_PATH) != 0)
        return ExamineRead(path);
      follow = (flags & (O_NOFOLLOW | O_EXCL)) == 0;
      action = (flags & O_CREAT) == 0 ? kOpen : (flags & O_EXCL) == 0 ? kOverwrite : kCreate;
      if ((flags & O_TMPFILE) == O_TMPFILE) {
        path += "/unnamed file";
        action = kOverwrite;
      } else if ((flags & (O_ACCMODE | O_TRUNC)) == 0) {
        action = kCreate;  // It only reads a file that exists, as flock does.
      }
    }
    const int at = call.at >= 0 ? static_cast<int>(argument(call.at)) : AT_FDCWD;
    return ExaminePath(action, Resolve(SupervisorsName(notice, at, path), follow));
  }

  int ExamineAddress(const Notification& notice, WatchedCall::Action action,
                     const std::string& bytes) {
    sockaddr_un address{};
    memcpy(&address, bytes.data(), bytes.size());
    // The port lies at the same place in both Internet families.
    sockaddr_in inet{};
    memcpy(&inet, &address, sizeof inet);
    if (address.sun_family == AF_INET || address.sun_family == AF_INET6) {
      if (action == kBind && inet.sin_port != 0)
        Tell(report::kBind, "port " + std::to_string(ntohs(inet.sin_port)));
      return 0;
    }
    if (address.sun_family != AF_UNIX || bytes.size() <= offsetof(sockaddr_un, sun_path)) return 0;
    const std::string name = bytes.c_str() + offsetof(sockaddr_un, sun_path);
    if (name.empty()) {
      // A name with the number of the PID namespace in it is the run's own. GPU drivers bind those.
      struct stat own{};
      const bool is_own = stat("/proc/self/ns/pid", &own) == 0 &&
                          bytes.find(std::to_string(own.st_ino)) != std::string::npos;
      if (action == kBind && !is_own) Tell(report::kBind, "an abstract socket name");
      return 0;
    }
    const std::string path = Resolve(SupervisorsName(notice, AT_FDCWD, name), action == kConnect);
    if (action == kBind) return ExaminePath(kCreate, path);
    if (IsCutOff(path)) Tell(report::kCall, path);
    return 0;
  }

  int ExaminePath(WatchedCall::Action action, const std::string& path) {
    if (path.empty() || IsKernelFile(path) || path.ends_with(" (deleted)")) return 0;
    struct stat info{};
    const bool exists = lstat(path.c_str(), &info) == 0;
    const bool opens = action == kOpen || action == kOverwrite;
    // Ignore a call that will fail anyway, or that opens a device.
    if (exists ? action == kCreate || (opens && !S_ISREG(info.st_mode) && !S_ISFIFO(info.st_mode))
               : action != kCreate && action != kOverwrite && action != kReplace) {
      return 0;
    }
    const Mount* mount = MountOf(path);
    if (mount != nullptr && mount->kind == Mount::kWritable) return 0;
    if (opens && S_ISFIFO(info.st_mode)) {
      const bool works =
          plan_.landlock != 0 ? mount != nullptr && mount->target == path : !IsCutOff(path);
      if (!works) Tell(report::kCall, path);
      return works ? 0 : ENXIO;
    }
    Tell(action == kRemove || action == kReplace ? report::kRemove : report::kWrite, path);
    return plan_.landlock != 0 ? EACCES : 0;
  }

  // Refuses a read of a real file if the run has written its own version in the mirror. A program
  // that bypasses the mirror would get stale content.
  int ExamineRead(const std::string& path) {
    struct stat copy{};
    struct stat real{};
    if (plan_.mirror.empty() || !path.starts_with('/') ||
        stat((plan_.mirror + path).c_str(), &copy) != 0 || !S_ISREG(copy.st_mode) || IsOld(copy) ||
        (stat(path.c_str(), &real) == 0 && real.st_ino == copy.st_ino)) {
      return 0;
    }
    std::error_code error;
    const std::string resolved = fs::weakly_canonical(path, error);
    if (IsKernelFile(path) || IsKernelFile(resolved)) return 0;
    Tell(report::kRead, resolved);
    return EACCES;
  }

  bool IsOld(const struct stat& info) const {
    return std::pair(info.st_ctime, info.st_ctim.tv_nsec) <
           std::pair(started_.tv_sec, started_.tv_nsec);
  }

  // Whether `path` is a socket or pipe from before the run that lies in an overlay, where it does
  // not lead to its other end.
  bool IsCutOff(const std::string& path) const {
    struct stat info{};
    struct statfs disk{};
    return plan_.private_mounts != 0 && stat(path.c_str(), &info) == 0 && IsOld(info) &&
           statfs(path.c_str(), &disk) == 0 && disk.f_type == OVERLAYFS_SUPER_MAGIC &&
           (disk.f_flags & ST_RDONLY) == 0;
  }

  const Mount* MountOf(const std::string& path) const {
    const Mount* innermost = nullptr;
    for (const Mount& mount : plan_.mounts) {
      if (LiesIn(path, mount.target)) innermost = &mount;
    }
    return innermost;
  }

  void Tell(const char* word, const std::string& text) {
    if (!told_.insert(word + text).second) return;
    std::string escaped;
    for (const char c : text) escaped += c == '\n' ? "\\n" : c == '\\' ? "\\\\" : std::string(1, c);
    Report(word, escaped);
  }

  const Plan& plan_;
  timespec started_{};
  std::set<std::string> told_;
};

}  // namespace

void WatchCalls(const Plan& plan) {
  if (plan.watch == Plan::kWatchNothing || !CallsCanGoOn()) return;
  // Start the thread before installing the filter, or the thread's own calls would be watched too.
  static std::atomic<int> listener = 0;
  std::thread([watcher = Watcher(plan)]() mutable {
    listener.wait(0);
    if (listener > 0) watcher.Serve(listener);
  }).detach();

  std::vector<sock_filter> code = MakeCallFilter(plan);
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  // Installing a filter needs CAP_SYS_ADMIN or no_new_privs. In a mount namespace the supervisor
  // has the capability, so it leaves no_new_privs off, and sudo goes on working.
  if (plan.private_mounts == 0) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  listener =
      static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kNewListener, &program));
  listener.notify_one();
}

}  // namespace lockstep::engine::supervisor
