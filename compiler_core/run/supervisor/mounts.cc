#include "compiler_core/run/supervisor/mounts.h"

#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <vector>

#include "compiler_core/run/supervisor/hiding.h"
#include "compiler_core/run/supervisor/system.h"

namespace lockstep::engine::supervisor {
namespace {

// Enters a new mount namespace. Returns whether the process is then in a user namespace, whether it
// made one or started in one.
bool Unshare() {
  // Only the machine's first user namespace maps every user.
  if (unshare(CLONE_NEWNS) == 0) {
    const std::string users = ReadWhole("/proc/self/uid_map");
    return !users.empty() && users.find(" 4294967295") == std::string::npos;
  }
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) Fail("make a user namespace");
  if (!WriteExisting("/proc/self/setgroups", "deny") ||
      !WriteExisting("/proc/self/uid_map", user + " " + user + " 1") ||
      !WriteExisting("/proc/self/gid_map", group + " " + group + " 1")) {
    Fail("map the user into a namespace");
  }
  return true;
}

// A name for an open file that needs no escaping in mount options.
std::string NameOf(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

// Opens files as they were before the view's mounts covered them.
class Originals {
 public:
  explicit Originals(const Plan& plan) {
    for (const Mount& mount : plan.mounts) {
      if (HolderOf(mount.target) == held_.end())
        held_[mount.target] = open(mount.target.c_str(), O_PATH | O_CLOEXEC);
    }
  }
  Originals(const Originals&) = delete;
  Originals& operator=(const Originals&) = delete;
  ~Originals() {
    for (const auto& [path, fd] : held_) close(fd);
  }

  bool IsOutermost(const std::string& target) const { return held_.contains(target); }

  int Open(const std::string& path) const {
    const auto holder = HolderOf(path);
    const size_t known = holder == held_.end() || holder->first == "/" ? 0 : holder->first.size();
    const std::string name = (known != 0 ? NameOf(holder->second) : "") + path.substr(known);
    return open(name.c_str(), O_PATH | O_CLOEXEC);
  }

 private:
  std::map<std::string, int>::const_iterator HolderOf(const std::string& path) const {
    return std::ranges::find_if(held_, [&](const auto& held) { return LiesIn(path, held.first); });
  }

  // The outermost targets. A descriptor of a folder still leads to its entries once it is covered.
  std::map<std::string, int> held_;
};

bool Bind(const std::string& source, const std::string& target) {
  return mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0;
}

// Makes every mount read-only, except /proc, /sys, /dev and the paths that the plan calls writable.
void ProtectRealFiles(const Plan& plan) {
  std::vector<std::string> spared;
  for (const Mount& mount : plan.mounts) {
    if (mount.kind != Mount::kWritable) continue;
    if (mount.target == "/") return;
    if (Bind(mount.target, mount.target)) spared.push_back(mount.target);
  }
  FILE* table = setmntent("/proc/self/mounts", "re");
  if (table == nullptr) Fail("list the mounts");
  // For each mount point, the flags of the topmost mount there. A remount has to repeat them, since
  // a user namespace may not drop any.
  std::map<std::string, unsigned long> points;
  char buffer[3 * PATH_MAX];
  for (mntent entry{}; getmntent_r(table, &entry, buffer, sizeof buffer) != nullptr;) {
    const auto flag = [&](const char* name, unsigned long bit) {
      return hasmntopt(&entry, name) != nullptr ? bit : 0;
    };
    const auto holds = [&](const std::string& folder) { return LiesIn(entry.mnt_dir, folder); };
    if (!IsKernelFile(entry.mnt_dir) && std::ranges::none_of(spared, holds)) {
      points[entry.mnt_dir] =
          flag("nosuid", MS_NOSUID) | flag("nodev", MS_NODEV) | flag("noexec", MS_NOEXEC);
    }
  }
  endmntent(table);
  std::erase_if(points, [](const auto& point) {
    return mount(nullptr, point.first.c_str(), nullptr,
                 MS_REMOUNT | MS_BIND | MS_RDONLY | point.second, nullptr) == 0;
  });
  // A remount fails if another mount covers the mount point, or if the user cannot reach it. That
  // is harmless, since the run cannot reach it either. Any mount that is still writable is an
  // error.
  for (const auto& [point, flags] : points) {
    struct statvfs disk{};
    errno = EPERM;
    if (statvfs(point.c_str(), &disk) == 0 && (disk.f_flag & ST_RDONLY) == 0)
      Fail("make " + point + " read-only");
  }
}

bool Overlay(const std::string& target, const std::string& options) {
  // Without `volatile`, each unmount flushes the whole disk. Kernels before 5.10 refuse it.
  return mount("overlay", target.c_str(), "overlay", 0, (options + ",volatile").c_str()) == 0 ||
         mount("overlay", target.c_str(), "overlay", 0, options.c_str()) == 0;
}

dev_t DeviceOf(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 ? info.st_dev : 0;
}

// Returns the device number of the first file found in `folder`, or zero if there is none near the
// top.
dev_t DeviceOfFilesIn(const std::string& folder) {
  constexpr int kMostEntries = 1000;
  std::error_code error;
  std::filesystem::recursive_directory_iterator entry(
      folder, std::filesystem::directory_options::skip_permission_denied, error);
  for (int seen = 0; !error && entry != end(entry) && seen < kMostEntries; ++seen) {
    struct stat info{};
    if (lstat(entry->path().c_str(), &info) == 0 && !S_ISDIR(info.st_mode)) return info.st_dev;
    entry.increment(error);
  }
  return 0;
}

// Chooses the device numbers to show for an overlay. The real device is shown only where the inode
// numbers are the real ones too. Otherwise two different files could seem to be the same file.
void AddAliases(const std::string& overlay, dev_t lower, dev_t upper,
                std::vector<DeviceAlias>& aliases) {
  const dev_t own = DeviceOf(overlay);
  if (lower == upper) return aliases.push_back({own, lower});
  constexpr unsigned kUnusedMinor = 0xff000;
  aliases.push_back({own, makedev(0, kUnusedMinor + aliases.size())});
  // If the layers are on different file systems, files of the lower layer may report a device
  // number that differs from the overlay's.
  if (const dev_t files = DeviceOfFilesIn(overlay); files != 0 && files != own)
    aliases.push_back({files, lower});
}

}  // namespace

std::vector<DeviceAlias> EnterPrivateView(const Plan& plan, const std::string& run_folder) {
  const bool unprivileged = Unshare();
  if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) Fail("make mounts private");
  ProtectRealFiles(plan);

  const Originals originals(plan);
  const int run = open(run_folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (run < 0) Fail("open " + run_folder);
  for (size_t i = 0; i < plan.mounts.size(); ++i) {
    const std::string upper = LayerFolder(NameOf(run), i);
    // An overlay's root takes its owner, mode and times from the upper folder.
    if (plan.mounts[i].kind == Mount::kOverlay && MirrorFolder(upper, plan.mounts[i].target) &&
        mkdir((upper + ".work").c_str(), 0700) == 0) {
      HideInLayer(plan, i, upper);
    }
  }

  // After a mount on "/", paths still start in the old root. The new one is reached through "/..".
  std::string root;
  std::vector<DeviceAlias> aliases;
  for (size_t i = 0; i < plan.mounts.size(); ++i) {
    const auto& [kind, path, stand_in] = plan.mounts[i];
    const bool is_real = kind == Mount::kReadOnly || kind == Mount::kWritable;
    if (is_real && originals.IsOutermost(path)) continue;
    const int source = originals.Open(kind == Mount::kStandIn ? stand_in : path);
    // A real file may have gone since the view was planned.
    if (source < 0 && kind != Mount::kStandIn) continue;
    const std::string target = root + path;
    if (kind != Mount::kOverlay) {
      if (!Bind(NameOf(source), target) && (!is_real || errno != ENOENT)) Fail("mount " + path);
      if (path == "/") root = "/..";
    } else if (const std::string upper = LayerFolder(NameOf(run), i);
               Overlay(target, "lowerdir=" + NameOf(source) + ",upperdir=" + upper +
                                   ",workdir=" + upper + ".work,index=off,metacopy=off" +
                                   (unprivileged ? ",userxattr" : ",redirect_dir=off"))) {
      AddAliases(target, DeviceOf(NameOf(source)), DeviceOf(NameOf(run)), aliases);
    } else if (plan.command.empty()) {
      Report(report::kNoLayer, std::to_string(i));
    } else {
      Fail("overlay " + path);
    }
    close(source);
  }
  close(run);
  if (!root.empty() && (chroot(root.c_str()) != 0 || chdir("/") != 0)) Fail("change the root");
  if (!plan.moved_tree.empty() && !Bind(plan.tree, plan.moved_tree)) Fail("move the tree");
  return aliases;
}

}  // namespace lockstep::engine::supervisor
