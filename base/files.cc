#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/bounded_read.h"

namespace lockstep {
namespace {

void RemoveAt(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return;
  struct stat info{};
  if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(info.st_mode)) return;
  if ((info.st_mode & S_IRWXU) != S_IRWXU && fchmodat(parent, name, S_IRWXU, 0) != 0) return;
  DIR* directory = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (directory != nullptr) {
    std::vector<std::string> entries;
    while (const dirent* entry = readdir(directory)) entries.emplace_back(entry->d_name);
    for (const std::string& entry : entries) {
      if (entry != "." && entry != "..") RemoveAt(dirfd(directory), entry.c_str());
    }
    closedir(directory);
  }
  unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) close(fd_);
}

absl::Status FileError(std::string_view action, std::string_view path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path));
}

absl::StatusOr<std::string> ReadAll(int fd, std::string_view name) {
  constexpr size_t kLargest = size_t{8} << 30;
  struct stat info{};
  const size_t expected = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : 0;
  if (expected <= kLargest) {
    std::string content;
    content.reserve(expected);
    if (ReadAtMost(fd, kLargest, content)) return content;
    if (errno != EFBIG) return FileError("read", name);
  }
  return absl::OutOfRangeError(absl::StrCat("cannot read ", name, ": it is over 8 GiB"));
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return FileError("read", path);
  return ReadAll(file.get(), path);
}

absl::Status WriteAll(int fd, std::string_view content, std::string_view name) {
  while (!content.empty()) {
    const ssize_t count = write(fd, content.data(), content.size());
    if (count >= 0) {
      content.remove_prefix(count);
    } else if (errno != EINTR) {
      return FileError("write", name);
    }
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, std::string_view content) {
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  return file.valid() ? WriteAll(file.get(), content, path) : FileError("write", path);
}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const std::string& path,
                                                               unsigned mode) {
  std::string draft = absl::StrCat(DirectoryName(path), "/.lockstep-XXXXXX");
  UniqueFd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file.valid()) return FileError("write", path);
  fchmod(file.get(), mode);
  std::unique_ptr<AtomicFile> made(new AtomicFile);
  made->path_ = path;
  made->draft_ = std::move(draft);
  made->file_ = std::move(file);
  return made;
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

absl::Status AtomicFile::SetOwner(uid_t user, gid_t group) {
  // A change of owner clears the set-id bits of the mode.
  struct stat info{};
  if (fstat(file_.get(), &info) != 0 || fchown(file_.get(), user, group) != 0 ||
      fchmod(file_.get(), info.st_mode & ALLPERMS) != 0)
    return FileError("keep the owner of", path_);
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit(bool durable) {
  if (durable && fsync(file_.get()) != 0) return FileError("write", path_);
  file_ = UniqueFd();
  if (rename(draft_.c_str(), path_.c_str()) != 0) return FileError("write", path_);
  draft_.clear();
  return absl::OkStatus();
}

absl::Status MakeDirectories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create ", path));
}

absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path) {
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return FileError("list", path);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  std::ranges::sort(names);
  return names;
}

void RemoveTree(const std::string& path) { RemoveAt(AT_FDCWD, path.c_str()); }

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view DirectoryName(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return path.substr(0, slash == 0 ? 1 : slash);
}

bool IsWithin(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || path[directory.size()] == '/' || directory == "/");
}

std::string AbsolutePath(std::string_view path, std::string_view directory) {
  std::string result = (std::filesystem::path(directory) / path).lexically_normal();
  if (result.size() > 1 && result.back() == '/') result.pop_back();
  return result;
}

std::string RealPath(const std::string& path) {
  std::error_code error;
  return std::filesystem::weakly_canonical(path, error);
}

std::string CheckoutAround(const std::string& directory) {
  for (std::string_view at = directory; at.size() > 1; at = DirectoryName(at)) {
    if (access(absl::StrCat(at, "/.git").c_str(), F_OK) == 0) return std::string(at);
  }
  return directory;
}

}  // namespace lockstep
