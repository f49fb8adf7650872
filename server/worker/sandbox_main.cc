//   lockstep-sandbox ROOT MEMORY PROCESSES FILE_SIZE PATH... -- COMMAND...
//
// Runs a command with ROOT as its whole file system, each PATH of the host mounted there read-only,
// and no network. Process 1 of the new namespaces is a watcher. It ends the command when a limit is
// exceeded or standard input is closed.
//
// Bubblewrap could do the mounts, but it cannot switch from root to another user. It also covers
// parts of /proc, after which a run could not create a process id namespace of its own.

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>

namespace lockstep::server {
namespace {

constexpr uid_t kNobody = 65534;
constexpr int kWatchMilliseconds = 100;

struct Limits {
  uint64_t memory;
  uint64_t processes;
  uint64_t file_size;
};

[[noreturn]] void End(const std::string& reason) {
  fprintf(stderr, "\n%s\n", reason.c_str());
  _exit(125);
}

void Require(bool done, const std::string& action) {
  if (!done) End("cannot " + action + ": " + strerror(errno));
}

bool WriteTo(const char* path, const std::string& text) {
  const int file = open(path, O_WRONLY | O_CLOEXEC);
  const bool whole = write(file, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  close(file);
  return whole;
}

void EnterUserNamespace(uid_t user, gid_t group) {
  const std::string users = std::to_string(user) + " " + std::to_string(geteuid()) + " 1";
  const std::string groups = std::to_string(group) + " " + std::to_string(getegid()) + " 1";
  Require(unshare(CLONE_NEWUSER) == 0, "make a user namespace");
  Require(WriteTo("/proc/self/setgroups", "deny") && WriteTo("/proc/self/uid_map", users) &&
              WriteTo("/proc/self/gid_map", groups),
          "map the user into a namespace");
}

void MountForReading(const std::string& path, const std::string& target) {
  // From Linux 5.12 on, one call also covers what is mounted below.
  constexpr int kMountSetattr = 442;
  constexpr int kRecursive = 0x8000;
  const uint64_t attributes[4] = {MS_RDONLY | MS_NOSUID | MS_NODEV};
  Require(mount(path.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0,
          "mount " + path);
  if (syscall(kMountSetattr, AT_FDCWD, target.c_str(), kRecursive, attributes, sizeof attributes) ==
      0)
    return;
  struct statvfs disk{};
  Require(umount2(target.c_str(), MNT_DETACH) == 0 && statvfs(path.c_str(), &disk) == 0 &&
              mount(path.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0 &&
              mount(nullptr, target.c_str(), nullptr,
                    MS_REMOUNT | MS_BIND | attributes[0] | (disk.f_flag & ST_NOEXEC), nullptr) == 0,
          "mount " + path + " for reading");
}

// The folder was prepared so that no link lies on the way to any of these places.
void EnterRoot(const std::string& root, std::span<char*> paths, const Limits& limits) {
  Require(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
              mount(root.c_str(), root.c_str(), nullptr, MS_BIND, nullptr) == 0,
          "make mounts private");
  for (const std::string path : paths) {
    if (!path.starts_with("/dev/")) {
      MountForReading(path, root + path);
    } else {
      Require(mount(path.c_str(), (root + path).c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0,
              "mount " + path);
    }
  }
  const std::string size = "mode=1777,size=" + std::to_string(limits.memory);
  Require(
      mount("tmpfs", (root + "/dev/shm").c_str(), "tmpfs", MS_NOSUID | MS_NODEV, size.c_str()) == 0,
      "mount /dev/shm");
  Require(mount("proc", (root + "/proc").c_str(), "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC,
                nullptr) == 0,
          "mount /proc");
  Require(chdir(root.c_str()) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
              umount2(".", MNT_DETACH) == 0 && chdir("/") == 0,
          "change the root");
}

// Test runners talk to their own workers over the loopback interface.
void RaiseLoopback() {
  const int line = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ifreq device{};
  memcpy(device.ifr_name, "lo", sizeof "lo");
  device.ifr_flags = IFF_UP;
  ioctl(line, SIOCSIFFLAGS, &device);
  close(line);
}

[[noreturn]] void Execute(char** command, bool becomes_nobody, const Limits& limits) {
  WriteTo("/proc/self/oom_score_adj", "1000");
  if (becomes_nobody) {
    Require(setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0 &&
                prctl(PR_SET_DUMPABLE, 1) == 0,
            "become nobody");
  }
  constexpr int kJoinSessionKeyring = 1;  // Its header is not valid C++.
  syscall(SYS_keyctl, kJoinSessionKeyring, nullptr);
  // From a nested user namespace, the command can neither undo the mounts nor signal the watcher.
  // It is not root there, so it starts without capabilities.
  EnterUserNamespace(kNobody, kNobody);
  // The kernel's limits are higher than the server's, so that Lockstep notices first and can give
  // the reason before a fork or a write fails.
  for (const auto& [resource, most] : {std::pair(RLIMIT_NPROC, 2 * limits.processes),
                                       {RLIMIT_FSIZE, limits.file_size + 1},
                                       {RLIMIT_CORE, 0}}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, most);
    Require(setrlimit(resource, &limit) == 0, "set a limit");
  }
  Require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "give up privileges");
  execv(command[0], command);
  End(std::string("cannot start ") + command[0] + ": " + strerror(errno));
}

uint64_t NumberAfter(const char* text, const char* label) {
  const char* found = strstr(text, label);
  return found != nullptr ? strtoull(found + strlen(label), nullptr, 10) : 0;
}

// Adds up memory and threads from /proc, and exits if a limit is exceeded. Control groups would be
// exact, but few users may create them.
void Enforce(const Limits& limits) {
  uint64_t memory = 0;
  uint64_t processes = 0;
  DIR* listing = opendir("/proc");
  Require(listing != nullptr, "list processes");
  while (const dirent* entry = readdir(listing)) {
    if (entry->d_name[0] < '1' || entry->d_name[0] > '9') continue;
    char status[8192] = {};
    const int file =
        openat(dirfd(listing), (std::string(entry->d_name) + "/status").c_str(), O_RDONLY);
    if (file < 0) continue;
    if (read(file, status, sizeof status - 1) > 0) {
      memory += 1024 * (NumberAfter(status, "\nRssAnon:") + NumberAfter(status, "\nRssShmem:") +
                        NumberAfter(status, "\nVmSwap:"));
      processes += NumberAfter(status, "\nThreads:");
    }
    close(file);
  }
  closedir(listing);
  if (memory > limits.memory)
    End("it used more than the server's limit of " + std::to_string(limits.memory >> 20) +
        " MiB of memory");
  if (processes > limits.processes)
    End("it had more than the server's limit of " + std::to_string(limits.processes) +
        " processes and threads");
}

[[noreturn]] void EndAs(int status) {
  if (WIFSIGNALED(status))
    End(std::string("Lockstep's own process was ended: ") + strsignal(WTERMSIG(status)));
  _exit(WEXITSTATUS(status));
}

// Runs as process 1 of the namespace. When it exits, the kernel kills all other processes there.
[[noreturn]] void Watch(pid_t command, const Limits& limits) {
  close(STDOUT_FILENO);
  for (pollfd lifeline{STDIN_FILENO, 0, 0}; poll(&lifeline, 1, kWatchMilliseconds) <= 0;
       Enforce(limits)) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == command) EndAs(status);
    }
  }
  _exit(0);
}

[[noreturn]] void Main(std::span<char*> words) {
  const auto dashes = std::ranges::find(words, std::string_view("--"));
  if (dashes - words.begin() < 4 || words.end() - dashes < 2) End("bad usage");
  const Limits limits{strtoull(words[1], nullptr, 10), strtoull(words[2], nullptr, 10),
                      strtoull(words[3], nullptr, 10)};
  // The chown fails in a container that has no user nobody. Root there is an ordinary user of the
  // host.
  const bool becomes_nobody = geteuid() == 0 && chown(words[0], kNobody, kNobody) == 0;
  if (becomes_nobody) {
    const auto give = [](const char* path, const struct stat*, int, FTW*) {
      return lchown(path, kNobody, kNobody);
    };
    Require(nftw(words[0], give, 64, FTW_PHYS) == 0, "hand over the tree");
  } else {
    Require(geteuid() != 0 || errno == EINVAL, "hand over the tree");
    EnterUserNamespace(geteuid(), getegid());
  }
  Require(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWPID) == 0,
          "make namespaces");
  const pid_t watcher = fork();
  Require(watcher >= 0, "fork");
  if (watcher > 0) {
    close(STDOUT_FILENO);
    int status = 0;
    waitpid(watcher, &status, 0);
    EndAs(status);
  }
  EnterRoot(words[0], {words.begin() + 4, dashes}, limits);
  RaiseLoopback();
  const pid_t command = fork();
  Require(command >= 0, "fork");
  if (command == 0) Execute(&dashes[1], becomes_nobody, limits);
  Watch(command, limits);
}

}  // namespace
}  // namespace lockstep::server

int main(int count, char** arguments) {
  // Close the descriptors that the worker inherited, so that they do not reach the task.
  constexpr int kCloseRange = 436;  // From Linux 5.9 on.
  if (syscall(kCloseRange, STDERR_FILENO + 1, ~0U, 0) != 0) {
    for (int fd = STDERR_FILENO + 1; fd < 4096; ++fd) close(fd);
  }
  lockstep::server::Main({arguments + 1, static_cast<size_t>(count - 1)});
}
