#include "server/store/database_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/store/schema.h"
#include "server/store/shared_disk.h"

namespace lockstep::server {
namespace {

// From SQLite's description of its file format.
constexpr std::string_view kMagic("SQLite format 3\0", 16);
constexpr size_t kHeaderSize = 100;
constexpr size_t kApplicationIdOffset = 68;

// SQLite's own locks are near 1 GiB.
constexpr off_t kFirstMark = off_t{1} << 48;

struct flock Mark(int64_t id, int type) {
  struct flock lock{};
  lock.l_type = static_cast<decltype(lock.l_type)>(type);
  lock.l_whence = SEEK_SET;
  lock.l_start = kFirstMark + id;
  lock.l_len = 1;
  return lock;
}

absl::Status MakePrivateFolders(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  const std::string parent(DirectoryName(path));
  if (parent != path) RETURN_IF_ERROR(MakePrivateFolders(parent));
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST) return absl::OkStatus();
  return FileError("create the database's folder", path);
}

absl::Status Refuse(const std::string& path, std::string_view reason) {
  return absl::FailedPreconditionError(
      absl::StrCat(path, " is not a Lockstep database (", reason, "): name another with --db"));
}

// Tests from its header whether the file is a Lockstep database. SQLite is not used for this, since
// merely opening another program's database can replay its journal.
absl::Status Recognise(int file, const std::string& path) {
  std::string header(kHeaderSize, '\0');
  const ssize_t count = pread(file, header.data(), header.size(), 0);
  if (count < 0) return FileError("read the database", path);
  if (count != kHeaderSize || !header.starts_with(kMagic)) {
    return Refuse(path, "it is not an SQLite file");
  }
  uint32_t application = 0;
  for (const unsigned char byte : header.substr(kApplicationIdOffset, 4)) {
    application = application << 8 | byte;
  }
  if (application != kApplicationId) return Refuse(path, "it belongs to another program");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DatabaseFile> DatabaseFile::Open(const std::string& path, bool create) {
  struct stat info{};
  const bool missing = stat(path.c_str(), &info) != 0;
  if (missing && errno != ENOENT) return FileError("open the database", path);
  if (missing && !create) return DatabaseFile();
  if (missing) RETURN_IF_ERROR(MakePrivateFolders(std::string(DirectoryName(path))));
  if (!missing && !S_ISREG(info.st_mode)) return Refuse(path, "it is not a regular file");

  if (create || access(path.c_str(), W_OK) == 0) RETURN_IF_ERROR(GuardSharedDisk(path));

  DatabaseFile result;
  result.file_ = UniqueFd(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | (missing ? O_CREAT : 0), S_IRUSR | S_IWUSR));
  if (!result.file_.valid() || fstat(result.file_.get(), &info) != 0) {
    return FileError(missing ? "create the database" : "open the database", path);
  }
  result.empty_ = info.st_size == 0;
  if (!result.empty_) RETURN_IF_ERROR(Recognise(result.file_.get(), path));
  // The mode counts too, since root may write to a file that was made read-only to protect it.
  result.writable_ =
      (info.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) != 0 && access(path.c_str(), W_OK) == 0;
  return result;
}

void DatabaseFile::MarkRunning(int64_t id) {
  running_.insert(id);
  // On a file system without such locks, other processes take the check for dead until it has
  // finished.
  struct flock lock = Mark(id, F_RDLCK);
  fcntl(file_.get(), F_OFD_SETLK, &lock);
}

void DatabaseFile::MarkEnded(int64_t id) {
  running_.erase(id);
  struct flock lock = Mark(id, F_UNLCK);
  fcntl(file_.get(), F_OFD_SETLK, &lock);
}

bool DatabaseFile::IsRunning(int64_t id) const {
  struct flock lock = Mark(id, F_WRLCK);
  return running_.contains(id) ||
         (fcntl(file_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK);
}

}  // namespace lockstep::server
