#include "server/worker/root_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep::server {
namespace {

bool IsHidden(const HostView& view, std::string_view path) {
  return view.hidden.contains(path) ||
         view.hidden.contains(path.substr(0, path.rfind("-journal"))) ||
         view.hidden.contains(path.substr(0, path.rfind("-backup-")));
}

class MountPlanner {
 public:
  MountPlanner(const std::string& root, const HostView& view) : root_(root), view_(view) {}

  absl::StatusOr<std::vector<std::string>> AddAll() && {
    for (const std::string& path : view_.shown) {
      if (!IsMounted(path) && MakeWay(std::string(DirectoryName(path)))) RETURN_IF_ERROR(Add(path));
    }
    return std::vector(mounts_.begin(), mounts_.end());
  }

 private:
  bool IsMounted(std::string_view path) const {
    for (; path != "/"; path = DirectoryName(path)) {
      if (mounts_.contains(path)) return true;
    }
    return false;
  }

  // Creates `folder` and its parents. Returns false if the client has a file or link in the way.
  bool MakeWay(const std::string& folder) {
    if (folder == "/") return true;
    if (!MakeWay(std::string(DirectoryName(folder)))) return false;
    struct stat info{};
    const std::string place = root_ + folder;
    return lstat(place.c_str(), &info) == 0 ? S_ISDIR(info.st_mode)
                                            : mkdir(place.c_str(), 0755) == 0;
  }

  absl::Status Add(const std::string& path) {
    const bool is_named = view_.shown.contains(path);
    struct stat host{};
    if ((!is_named && IsHidden(view_, path)) || !done_.insert(path).second ||
        lstat(path.c_str(), &host) != 0)
      return absl::OkStatus();
    const std::string place = root_ + path;
    struct stat own{};
    const bool is_taken = lstat(place.c_str(), &own) == 0;
    if (is_taken && !(S_ISDIR(own.st_mode) && S_ISDIR(host.st_mode))) return absl::OkStatus();
    if (S_ISLNK(host.st_mode)) {
      std::error_code error;
      std::filesystem::copy_symlink(path, place, error);
      return error ? absl::ErrnoToStatus(error.value(), "cannot create " + place)
                   : absl::OkStatus();
    }
    if (S_ISSOCK(host.st_mode) || S_ISFIFO(host.st_mode)) return absl::OkStatus();
    RETURN_IF_ERROR(S_ISDIR(host.st_mode) ? MakeDirectories(place) : WriteFile(place, ""));
    const bool holds_hidden = std::ranges::any_of(view_.hidden, [&](const std::string& each) {
      return each != path && IsWithin(each, path);
    });
    if (!is_taken && !holds_hidden) {
      mounts_.insert(path);
      return absl::OkStatus();
    }
    // The folder's entries are mounted one by one, which bypasses its own permissions. So skip it
    // unless everyone may enter it.
    if (!is_named && (host.st_mode & S_IXOTH) == 0) return absl::OkStatus();
    for (const std::string& name : ListDirectory(path).value_or(std::vector<std::string>()))
      RETURN_IF_ERROR(Add(path + "/" + name));
    return absl::OkStatus();
  }

  const std::string& root_;
  const HostView& view_;
  std::set<std::string> done_;
  std::set<std::string, std::less<>> mounts_;
};

}  // namespace

bool HostView::Shows(std::string_view path) const {
  for (; path.size() > 1; path = DirectoryName(path)) {
    if (shown.contains(path)) return true;
    if (IsHidden(*this, path)) return false;
  }
  return false;
}

absl::StatusOr<std::vector<std::string>> AddMountPoints(const std::string& root,
                                                        const HostView& view) {
  return MountPlanner(root, view).AddAll();
}

}  // namespace lockstep::server
