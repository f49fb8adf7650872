#include "compiler_core/run/preload/mirror.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::preload {
namespace {

constexpr int kMostLinks = 40;

std::string_view ScratchFolder() { return {RunFolder().data(), RunFolder().rfind('/')}; }

// The mirror lies directly in the scratch folder, and the run's tree lies in the mirror.
std::string_view MirrorFolder() {
  const std::string_view tree = Shared().tree;
  return {tree.data(), std::min(tree.find('/', ScratchFolder().size() + 1), tree.size())};
}

bool IsChannel(const char* path) {
  struct stat info{};
  return Raw(SYS_newfstatat, AT_FDCWD, path, &info, 0) == 0 &&
         (S_ISSOCK(info.st_mode) || S_ISFIFO(info.st_mode));
}

// Resolves a path one component at a time, as the kernel would. The current place is kept as the
// user would write it, without the mirror's prefix. The walk starts inside the mirror. It leaves
// the mirror at a link whose target is the link's own path, and comes back when ".." or an absolute
// link leads above that point.
class Walk {
 public:
  // Puts `text` in front of the components that remain. Returns false if there is no room.
  bool Prepend(std::string_view text) {
    if (text.size() > next_) return false;
    next_ -= text.size();
    memmove(pending_ + next_, text.data(), text.size());
    return true;
  }

  // Walks to the end, and sets `name` to the path to give the kernel. Returns false if the path is
  // too long, or has a loop of links.
  bool Finish(bool follow, PathBuffer& name) {
    for (int links = 0; links < kMostLinks;) {
      const std::string_view step = TakeName();
      if (step.empty()) break;
      if (step == "..") Leave();
      if (step == "." || step == "..") continue;
      if (!Enter(step)) return false;
      // Leave the rest to the kernel: links in /proc do not resolve to the text that readlink
      // gives.
      if (place() == "/proc") {
        real_from_ = size_;
        break;
      }
      // Read the link's target into the front of `pending_`, which the walk has already consumed.
      const long length = Raw(SYS_readlinkat, AT_FDCWD, Name(name), pending_, next_);
      if (length == -EINVAL || (length == -ENOENT && LeavesUnlistedFolder(name))) continue;
      if (length < 0) break;
      const std::string_view target(pending_, length);
      const bool stops_here = !follow && pending_[next_] == '\0';
      if (real_from_ == 0 && target == place()) {
        real_from_ = size_;
        // A socket or pipe is never copied. A call that deletes it acts on the mirror's link
        // instead.
        if (stops_here && IsChannel(Name(name))) real_from_ = 0;
        continue;
      }
      if (stops_here) break;
      if (target.size() == next_ || ++links == kMostLinks) return false;
      Leave();
      if (target.starts_with('/')) size_ = real_from_ = 0;
      Prepend(target);
    }
    Name(name);
    name << (size_ == 0 ? "/" : "") << pending_ + next_;
    return name.view().size() < PATH_MAX - 1;
  }

 private:
  std::string_view place() const { return {place_, size_}; }

  // Consumes the next component. Returns "" at the end of the path, and leaves a trailing slash.
  std::string_view TakeName() {
    const char* start = pending_ + next_ + strspn(pending_ + next_, "/");
    const std::string_view name(start, strcspn(start, "/"));
    if (!name.empty()) next_ = start + name.size() - pending_;
    return name;
  }

  bool Enter(std::string_view name) {
    if (size_ + name.size() + 1 >= sizeof place_) return false;
    place_[size_++] = '/';
    size_ += name.copy(place_ + size_, name.size());
    if (place() == MirrorFolder()) size_ = real_from_ = 0;
    // The run's tree may have another name than the user's.
    if (real_from_ == 0 && place() == Shared().tree + MirrorFolder().size())
      size_ = std::string_view(Shared().guarded_tree).copy(place_, sizeof place_);
    return true;
  }

  void Leave() {
    size_ = size_ == 0 ? 0 : place().rfind('/');
    if (size_ < real_from_) real_from_ = 0;
  }

  // Sets `name` to the kernel's path for the current place: the real one, or the one in the mirror.
  const char* Name(PathBuffer& name) const {
    std::string_view rest = place();
    name.Clear();
    if (real_from_ == 0 && IsWithin(rest, Shared().guarded_tree)) {
      rest.remove_prefix(strlen(Shared().guarded_tree));
      name << Shared().tree;
    } else if (real_from_ == 0) {
      name << MirrorFolder();
    }
    return (name << rest).c_str();
  }

  // The mirror has no links for the entries of a folder that the user may enter but not list. If
  // the walk is at such an entry, it leaves the mirror, and this returns true.
  bool LeavesUnlistedFolder(PathBuffer& name) {
    name.Clear();
    name << std::string_view(place_, place().rfind('/') + 1);
    if (real_from_ != 0 || Raw(SYS_faccessat, AT_FDCWD, name.c_str(), R_OK) != -EACCES)
      return false;
    real_from_ = size_;
    return true;
  }

  // What is still to be walked starts at `next_`.
  char pending_[PATH_MAX + 1] = {};
  size_t next_ = PATH_MAX;
  char place_[PATH_MAX];
  size_t size_ = 0;
  // The length that the place had when the walk left the mirror, or zero while it is inside.
  size_t real_from_ = 0;
};

bool AreOneFile(int at, const char* path, const char* other, bool follow) {
  struct stat first{};
  struct stat second{};
  const int flags = follow ? 0 : AT_SYMLINK_NOFOLLOW;
  return Raw(SYS_newfstatat, at, path, &first, flags) == 0 &&
         Raw(SYS_newfstatat, AT_FDCWD, other, &second, flags) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool IsAllowedByUser(std::string_view path) {
  PathBuffer name;
  name << RunFolder() << "/" << kAllowedFile;
  char list[PATH_MAX] = {};
  const long file = Raw(SYS_openat, AT_FDCWD, name.c_str(), O_RDONLY | O_CLOEXEC);
  Raw(SYS_read, file, list, sizeof list - 2);
  Raw(SYS_close, file);
  for (const char* folder = list; *folder != '\0'; folder += strlen(folder) + 1) {
    if (LiesIn(path, folder)) return true;
  }
  return false;
}

}  // namespace

bool ResolveInMirror(int at, const char* path, bool follow, PathBuffer& resolved) {
  Walk walk;
  if (!walk.Prepend(path)) return false;
  if (path[0] != '/' && !(resolved.ReadPathOf(at) && resolved.view().starts_with('/') &&
                          walk.Prepend("/") && walk.Prepend(resolved.view()))) {
    return false;
  }
  return walk.Finish(follow, resolved) && resolved.view() != path &&
         !AreOneFile(at, path, resolved.c_str(), follow);
}

bool TurnToMirror(const char* word, PathBuffer& turned) {
  const char* equals = strchr(word, '=');
  const char* path = word[0] != '/' && equals != nullptr ? equals + 1 : word;
  if (path[0] != '/' || path[1] == '/' || path[1] == '\0') return false;
  // Text such as /api/v1 is not a path, so require that the first component exists.
  PathBuffer resolved;
  resolved << std::string_view(path, 1 + strcspn(path + 1, "/"));
  if (Raw(SYS_faccessat, AT_FDCWD, resolved.c_str(), F_OK) != 0 ||
      !ResolveInMirror(AT_FDCWD, path, /*follow=*/false, resolved) ||
      !IsWithin(resolved.view(), MirrorFolder())) {
    return false;
  }
  turned.Clear();
  turned << std::string_view(word, path) << resolved.view();
  return turned.view().size() < PATH_MAX - 1;
}

bool IsProtected(std::string_view path) {
  return InMirror() && path.starts_with('/') && !IsWithin(path, ScratchFolder()) &&
         !IsWithin(path, "/proc") && !IsWithin(path, "/dev") && !path.ends_with(" (deleted)") &&
         !IsAllowedByUser(path);
}

}  // namespace lockstep::engine::preload
