#include "compiler_core/run/supervisor/hiding.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "compiler_core/run/supervisor/system.h"

namespace lockstep::engine::supervisor {
namespace {

// Creates a whiteout for `path`, which lies below the overlaid folder `layer`. Does nothing if the
// path's folder is missing, is reached through a link, or is already hidden.
void MarkAsDeleted(const std::string& layer, const std::string& path, const std::string& upper) {
  struct stat info{};
  for (size_t end = layer.size(); (end = path.find('/', end + 1)) != std::string::npos;) {
    const std::string folder = path.substr(0, end);
    const std::string mirror = upper + folder.substr(layer.size());
    if (lstat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode)) return;
    if (lstat(mirror.c_str(), &info) != 0) {
      if (!MirrorFolder(mirror, folder)) Fail("hide " + path);
    } else if (!S_ISDIR(info.st_mode)) {
      return;
    }
  }
  // overlayfs reads a character device with the number 0 as a deleted file.
  if (mknod((upper + path.substr(layer.size())).c_str(), S_IFCHR, 0) != 0 && errno != EEXIST)
    Fail("hide " + path);
}

}  // namespace

bool MirrorFolder(const std::string& upper, const std::string& lower) {
  struct stat info{};
  if (mkdir(upper.c_str(), 0700) != 0 || stat(lower.c_str(), &info) != 0) return false;
  const timespec times[] = {info.st_atim, info.st_mtim};
  // Only root can change the owner, and only root needs to, so a failure is ignored.
  [[maybe_unused]] const int given = chown(upper.c_str(), info.st_uid, info.st_gid);
  chmod(upper.c_str(), info.st_mode & 07777);
  utimensat(AT_FDCWD, upper.c_str(), times, 0);
  return true;
}

void HideInLayer(const Plan& plan, size_t index, const std::string& upper) {
  const std::string& layer = plan.mounts[index].target;
  for (const std::string& path : plan.hidden) {
    const bool in_inner_mount =
        std::any_of(plan.mounts.begin() + static_cast<ptrdiff_t>(index) + 1, plan.mounts.end(),
                    [&](const Mount& inner) { return LiesIn(path, inner.target); });
    if (path != layer && LiesIn(path, layer) && !in_inner_mount) MarkAsDeleted(layer, path, upper);
  }
}

}  // namespace lockstep::engine::supervisor
