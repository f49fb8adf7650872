#include "compiler_core/run/tree_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/run/real_files.h"

namespace lockstep::engine {
namespace {

namespace fs = std::filesystem;

bool SameTime(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool Untouched(const struct stat& before, const struct stat& after) {
  return before.st_ino == after.st_ino && before.st_mode == after.st_mode &&
         SameTime(before.st_mtim, after.st_mtim) && SameTime(before.st_ctim, after.st_ctim);
}

void CopyAttributes(const std::string& path, const struct stat& info) {
  if (!S_ISLNK(info.st_mode)) chmod(path.c_str(), info.st_mode & (S_ISVTX | 0777));
  const timespec times[] = {info.st_atim, info.st_mtim};
  utimensat(AT_FDCWD, path.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

}  // namespace

absl::Status TreeCopy::Fill() {
  RETURN_IF_ERROR(MakeDirectories(place_));
  made_["/"].st_mode = S_IFDIR;
  for (const auto& [path, cover] : view_->covers) {
    if (!view_->IsCopied(path) || (path != "/" && view_->IsCopied(DirectoryName(path)))) continue;
    RETURN_IF_ERROR(MakeDirectories(place_ + std::string(DirectoryName(path))));
    for (std::string_view folder = path; (folder = DirectoryName(folder)) != "/";)
      made_[std::string(folder)].st_mode = S_IFDIR;
    RETURN_IF_ERROR(Fill(path, /*in_split_folder=*/false));
  }
  return absl::OkStatus();
}

absl::Status TreeCopy::Fill(const std::string& path, bool in_split_folder) {
  const std::optional<Cover> cover = view_->At(path);
  const bool has_other_cover = cover && cover != Cover::kCopy && cover != Cover::kSplit;
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) {
    if (!has_other_cover || errno == ENOENT) return absl::OkStatus();
    info.st_mode = S_IFDIR;  // Such as a FUSE mount of another user.
  }
  const bool is_channel = S_ISSOCK(info.st_mode) || S_ISFIFO(info.st_mode);
  if (is_channel) channels_.insert(path);
  const bool is_stub = has_other_cover || is_channel ||
                       (in_split_folder && !cover && !S_ISLNK(info.st_mode) &&
                        (view_->linked || S_ISDIR(info.st_mode)));
  const std::string to = place_ + path;
  if (is_stub ? stubs_.insert(path).second : stubs_.erase(path) != 0) RemoveTree(to);

  if (!is_stub && S_ISDIR(info.st_mode)) return FillFolder(path, info);
  struct stat present{};
  return lstat(to.c_str(), &present) == 0 ? absl::OkStatus() : MakeEntry(path, info, is_stub);
}

absl::Status TreeCopy::FillFolder(const std::string& path, const struct stat& info) {
  const bool is_split = view_->At(path) == Cover::kSplit;
  RETURN_IF_ERROR(MakeDirectories(place_ + path));
  // Entries that cannot be listed are left out, since the command could not list them either.
  std::vector<std::string> entries = EntriesOf(path);
  // But a folder that cannot be listed may lie on the path to a cover, which has to be reachable.
  if (is_split && entries.empty()) {
    for (const auto& [inner, cover] : view_->covers) {
      if (inner != path && DirectoryName(inner) == path) entries.push_back(inner);
    }
  }
  for (const std::string& entry : entries) RETURN_IF_ERROR(Fill(entry, is_split));
  made_[path] = info;
  // The user owns the copy, but may have had access to the real folder only through its group. So
  // give the owner full permissions.
  if (is_split || access(path.c_str(), W_OK) == 0) made_[path].st_mode |= S_IRWXU;
  CopyAttributes(place_ + path, made_[path]);
  return absl::OkStatus();
}

absl::Status TreeCopy::MakeEntry(const std::string& path, const struct stat& info, bool is_stub) {
  const std::string to = place_ + path;
  std::error_code error;
  if (is_stub && view_->linked && view_->At(path) != Cover::kOverlay) {
    fs::create_symlink(path, to, error);
  } else if (is_stub) {
    RETURN_IF_ERROR(S_ISDIR(info.st_mode) ? MakeDirectories(to) : WriteFile(to, ""));
  } else if (S_ISLNK(info.st_mode)) {
    fs::path target = fs::read_symlink(path, error);
    // Make the link relative. Otherwise a static program that wrote through it would reach for the
    // real file instead of the copy.
    if (view_->linked && target.is_absolute() && view_->IsCopied(target.native()))
      target = target.lexically_relative(DirectoryName(path));
    if (!error) fs::create_symlink(target, to, error);
  } else if (S_ISREG(info.st_mode) && access(path.c_str(), R_OK) == 0) {
    fs::copy_file(path, to, error);
  } else {
    return absl::OkStatus();
  }
  // The file may be gone by now: other programs delete files in folders such as /tmp at any time.
  if (error == std::errc::no_such_file_or_directory) return absl::OkStatus();
  errno = error.value();
  if (error) return FileError("copy a file to", to);
  if (!is_stub) CopyAttributes(to, info);
  return lstat(to.c_str(), &made_[path]) == 0 ? absl::OkStatus() : FileError("examine", to);
}

void TreeCopy::Hide(const std::string& path) {
  if (!view_->IsCopied(DirectoryName(path))) return;
  const std::string copy = place_ + path;
  // Never delete through a symbolic link, which could lead to the user's real files.
  const fs::path folder = DirectoryName(copy);
  if (std::error_code error; fs::canonical(folder, error) == folder) RemoveTree(copy);
}

absl::Status TreeCopy::Rename(const std::string& folder, const std::string& suffix) {
  if (suffix.empty()) return absl::OkStatus();
  const auto& [usual, present] = renamed_ = {place_ + folder, place_ + folder + suffix};
  if (rename(usual.c_str(), present.c_str()) != 0 ||
      symlink(std::string(BaseName(present)).c_str(), usual.c_str()) != 0) {
    return FileError("rename", usual);
  }
  return absl::OkStatus();
}

absl::Status TreeCopy::Harvest(const std::string& layer) {
  // The run may have replaced a folder on this path with a link to the user's real files. In that
  // case nothing must be deleted or renamed.
  const auto [usual, present] = std::exchange(renamed_, {});
  if (std::error_code error; !usual.empty() && fs::canonical(present, error) == present) {
    RemoveTree(usual);
    if (rename(present.c_str(), usual.c_str()) != 0) return FileError("rename", present);
  }
  return Harvest("/", layer);
}

absl::Status TreeCopy::Harvest(const std::string& path, const std::string& layer) {
  const std::string copy = place_ + path;
  struct stat info{};
  if (lstat(copy.c_str(), &info) != 0) return FileError("examine", copy);
  const auto before = made_.find(path);
  if (before != made_.end() && S_ISDIR(before->second.st_mode) && S_ISDIR(info.st_mode)) {
    chmod(copy.c_str(), 0700);  // Fill restores the mode.
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(copy));
    for (const std::string& name : names)
      RETURN_IF_ERROR(Harvest((path == "/" ? "/" : path + "/") + name, layer));
    return absl::OkStatus();
  }
  if (before != made_.end() && Untouched(before->second, info)) return absl::OkStatus();
  const std::string target = layer + path;
  RETURN_IF_ERROR(MakeDirectories(std::string(DirectoryName(target))));
  if (S_ISDIR(info.st_mode)) chmod(copy.c_str(), 0700);
  return rename(copy.c_str(), target.c_str()) == 0 ? absl::OkStatus() : FileError("move", copy);
}

}  // namespace lockstep::engine
