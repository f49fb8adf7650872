#include "compiler_core/run/tree_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep {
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
  if (!S_ISLNK(info.st_mode)) chmod(path.c_str(), info.st_mode & 0777);
  const timespec times[] = {info.st_atim, info.st_mtim};
  utimensat(AT_FDCWD, path.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

}  // namespace

absl::Status TreeCopy::Fill(const std::string& relative) {
  const std::string from = source_ + relative;
  const std::string to = place_ + relative;
  struct stat info{};
  if (lstat(from.c_str(), &info) != 0) return absl::OkStatus();
  if (!S_ISDIR(info.st_mode)) {
    return access(to.c_str(), F_OK) == 0 ? absl::OkStatus() : CopyEntry(relative, info);
  }
  RETURN_IF_ERROR(MakeDirectories(to));
  // What the user cannot read, the command could not either.
  for (const std::string& name : ListDirectory(from).value_or(std::vector<std::string>())) {
    RETURN_IF_ERROR(Fill(relative + "/" + name));
  }
  CopyAttributes(to, info);
  copied_[relative] = info;
  return absl::OkStatus();
}

absl::Status TreeCopy::CopyEntry(const std::string& relative, const struct stat& info) {
  const std::string from = source_ + relative;
  const std::string to = place_ + relative;
  std::error_code error;
  if (S_ISLNK(info.st_mode)) {
    if (fs::is_symlink(to, error)) return absl::OkStatus();
    fs::path target = fs::read_symlink(from, error);
    // Or a write through it would land in the user's tree.
    if (IsWithin(target.native(), source_)) target = target.lexically_relative(DirectoryName(from));
    fs::create_symlink(target, to, error);
  } else if (S_ISREG(info.st_mode) && access(from.c_str(), R_OK) == 0) {
    fs::copy_file(from, to, error);
  } else {
    return absl::OkStatus();
  }
  errno = error.value();
  if (error) return FileError("copy the tree's file to", to);
  CopyAttributes(to, info);
  return lstat(to.c_str(), &copied_[relative]) == 0 ? absl::OkStatus() : FileError("examine", to);
}

void TreeCopy::Hide(const std::string& path) {
  if (!IsWithin(path, source_) || path == source_) return;
  const std::string copy = place_ + path.substr(source_.size());
  // A link on the way could lead to the user's real files.
  const fs::path folder = DirectoryName(copy);
  if (std::error_code error; fs::canonical(folder, error) == folder) RemoveTree(copy);
}

absl::Status TreeCopy::Harvest(const std::string& relative, const std::string& layer) {
  const std::string path = place_ + relative;
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) return FileError("examine", path);
  const auto before = copied_.find(relative);
  if (before != copied_.end() && S_ISDIR(before->second.st_mode) && S_ISDIR(info.st_mode)) {
    chmod(path.c_str(), 0700);  // Fill gives it back its mode.
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(path));
    for (const std::string& name : names) RETURN_IF_ERROR(Harvest(relative + "/" + name, layer));
    return absl::OkStatus();
  }
  if (before != copied_.end() && Untouched(before->second, info)) return absl::OkStatus();
  const std::string target = layer + relative;
  RETURN_IF_ERROR(MakeDirectories(std::string(DirectoryName(target))));
  if (S_ISDIR(info.st_mode)) chmod(path.c_str(), 0700);
  return rename(path.c_str(), target.c_str()) == 0 ? absl::OkStatus() : FileError("move", path);
}

}  // namespace lockstep
