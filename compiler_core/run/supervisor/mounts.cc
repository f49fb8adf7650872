#include "compiler_core/run/supervisor/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "compiler_core/run/supervisor/hiding.h"
#include "compiler_core/run/supervisor/system.h"

namespace lockstep::supervisor {
namespace {

// Returns whether it took a user namespace.
bool Unshare() {
  if (unshare(CLONE_NEWNS) == 0) return false;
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

// A name for the folder that later mounts cannot cover, and that needs no escaping in options.
std::string Hold(const std::string& folder) {
  const int fd = open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) Fail("open " + folder);
  return "/proc/self/fd/" + std::to_string(fd);
}

void Bind(const std::string& source, const std::string& target) {
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) != 0) {
    Fail("mount " + target);
  }
}

// The upper folder lends the overlay's root its owner, mode and times.
void MakeUpper(const std::string& upper, const std::string& lower) {
  if (!MirrorFolder(upper, lower) || mkdir((upper + ".work").c_str(), 0700) != 0)
    Fail("create " + upper);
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

// Zero if there is no file near the top.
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

// The true device is shown only with the true inode numbers, or two files could pass for one.
void AddAliases(const std::string& overlay, dev_t lower, dev_t upper,
                std::vector<DeviceAlias>& aliases) {
  const dev_t own = DeviceOf(overlay);
  if (lower == upper) return aliases.push_back({own, lower});
  constexpr unsigned kUnusedMinor = 0xff000;
  aliases.push_back({own, makedev(0, kUnusedMinor + aliases.size())});
  // Across two file systems, the lower one's files may get a number of their own.
  if (const dev_t files = DeviceOfFilesIn(overlay); files != 0 && files != own)
    aliases.push_back({files, lower});
}

}  // namespace

std::vector<DeviceAlias> EnterPrivateView(const Plan& plan, const std::string& run_folder) {
  const bool unprivileged = Unshare();
  if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) Fail("make mounts private");

  const std::string scratch = Hold(plan.scratch);
  const std::string run = Hold(run_folder);
  std::vector<std::string> options;
  std::vector<dev_t> lower_devices;
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    const std::string upper = LayerFolder(run, i);
    MakeUpper(upper, plan.layers[i]);
    HideInLayer(plan, i, upper);
    lower_devices.push_back(DeviceOf(plan.layers[i]));
    options.push_back("lowerdir=" + Hold(plan.layers[i]) + ",upperdir=" + upper +
                      ",workdir=" + upper + ".work,index=off,metacopy=off" +
                      (unprivileged ? ",userxattr" : ",redirect_dir=off"));
  }
  const dev_t upper_device = DeviceOf(run);
  std::vector<DeviceAlias> aliases;
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    if (Overlay(plan.layers[i], options[i])) {
      AddAliases(plan.layers[i], lower_devices[i], upper_device, aliases);
      continue;
    }
    if (!plan.command.empty()) Fail("overlay " + plan.layers[i]);
    Report(report::kNoLayer, std::to_string(i));
  }
  Bind(scratch, plan.scratch);
  Bind(run_folder, plan.shown_folder);
  if (!plan.tree_copy.empty()) Bind(plan.tree_copy, plan.tree);
  if (!plan.moved_tree.empty()) Bind(plan.tree, plan.moved_tree);
  return aliases;
}

}  // namespace lockstep::supervisor
