#include "compiler_core/run/real_files.h"

#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <deque>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "base/files.h"

namespace lockstep::engine {
namespace {

namespace fs = std::filesystem;

constexpr int kMostEntriesSearched = 1000;

// Searches breadth first, and stays on one file system.
void AddPipes(const std::string& top, const MountTable& mounts, std::set<std::string>& found) {
  int budget = kMostEntriesSearched;
  for (std::deque<std::string> folders = {top}; !folders.empty(); folders.pop_front()) {
    std::error_code error;
    for (fs::directory_iterator entry(folders.front(), error), end; !error && entry != end;
         entry.increment(error)) {
      if (--budget < 0) return;
      std::error_code ignored;
      if (mounts.IsMountPoint(entry->path()) || entry->is_symlink(ignored)) continue;
      if (entry->is_fifo(ignored)) found.insert(entry->path());
      if (entry->is_directory(ignored)) folders.push_back(entry->path());
    }
  }
}

}  // namespace

MountTable::MountTable() {
  FILE* table = setmntent("/proc/self/mounts", "re");
  if (table == nullptr) return;
  char buffer[3 * PATH_MAX];
  for (mntent mount{}; getmntent_r(table, &mount, buffer, sizeof buffer) != nullptr;)
    types_[mount.mnt_dir] = mount.mnt_type;
  endmntent(table);
}

bool MountTable::MayHang(const std::string& point) const {
  const auto found = types_.find(point);
  return found != types_.end() && (found->second.starts_with("fuse") || found->second == "autofs");
}

std::vector<std::string> MountTable::Below(const std::string& folder) const {
  std::vector<std::string> points;
  for (const auto& [point, type] : types_) {
    if (point == folder || !IsWithin(point, folder)) continue;
    std::string outer(DirectoryName(point));
    while (outer != folder && !IsMountPoint(outer)) outer = std::string(DirectoryName(outer));
    if (outer == folder) points.push_back(point);
  }
  return points;
}

std::vector<std::string> EntriesOf(const std::string& folder) {
  std::vector<std::string> paths = ListDirectory(folder).value_or(std::vector<std::string>());
  for (std::string& path : paths) path.insert(0, folder == "/" ? folder : folder + "/");
  return paths;
}

bool IsWritableFolder(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) &&
         access(path.c_str(), W_OK) == 0;
}

bool IsChannel(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && (S_ISSOCK(info.st_mode) || S_ISFIFO(info.st_mode));
}

bool IsOwn(const std::string& path) {
  struct stat info{};
  return geteuid() == 0 || lstat(path.c_str(), &info) != 0 ||
         (info.st_uid == geteuid() && info.st_gid == getegid());
}

bool Fits(const std::string& path, CopyLimit limit) {
  uint64_t entries = 1;
  uint64_t bytes = 0;
  for (std::vector<std::string> pending = {path}; !pending.empty();) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    struct stat info{};
    if (lstat(next.c_str(), &info) != 0) continue;
    if (S_ISDIR(info.st_mode)) {
      const std::vector<std::string> inner = EntriesOf(next);
      entries += inner.size();
      pending.insert(pending.end(), inner.begin(), inner.end());
    } else {
      bytes += info.st_size;
    }
    if (entries > limit.entries || bytes > limit.bytes) return false;
  }
  return true;
}

std::set<std::string> FindChannels(std::span<const std::string> folders) {
  std::set<std::string> found;
  // Each connection to a socket has a line of its own.
  std::set<std::string_view> names;
  const std::string table = ReadFile("/proc/net/unix").value_or("");
  for (const std::string_view line : absl::StrSplit(table, '\n')) {
    if (const size_t start = line.find(" /"); start != std::string_view::npos)
      names.insert(line.substr(start + 1));
  }
  for (const std::string_view name : names) {
    std::error_code error;
    if (const std::string path = fs::canonical(name, error); IsChannel(path)) found.insert(path);
  }
  const MountTable mounts;
  for (const std::string& folder : folders) AddPipes(folder, mounts, found);
  return found;
}

}  // namespace lockstep::engine
