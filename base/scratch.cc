#include "base/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/mix.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

constexpr char kPrefix[] = "lockstep-";
constexpr char kLockName[] = "/lockstep.lock";
constexpr uint64_t kLeastFreeBytes = 1 << 20;

std::string ChooseParent(const std::string& tree) {
  for (const char* candidate :
       {static_cast<const char*>(getenv("TMPDIR")), "/tmp", "/var/tmp", "/dev/shm"}) {
    if (candidate == nullptr) continue;
    std::error_code error;
    std::string path = std::filesystem::canonical(candidate, error);
    // LD_PRELOAD splits at spaces and colons.
    if (!error && !IsWithin(path, tree) && path.find_first_of(" :") == std::string::npos &&
        access(path.c_str(), W_OK | X_OK) == 0) {
      return path;
    }
  }
  return "";
}

std::string ThisHost() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

// Whether this host may judge from the lock if its folder is abandoned. On a shared file system,
// another host's locks may be invisible, so its folders are left alone until they are a month old.
bool IsOfThisHost(int lock) {
  constexpr time_t kMonth = time_t{30} * 24 * 60 * 60;
  struct stat info{};
  const std::string host = ReadAll(lock, "a lock").value_or("");
  return host.empty() || host == ThisHost() ||
         (fstat(lock, &info) == 0 && time(nullptr) - info.st_mtime > kMonth);
}

void RemoveAbandoned(const std::string& parent) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string path = entry->path();
    struct stat info{};
    if (!BaseName(path).starts_with(kPrefix) || lstat(path.c_str(), &info) != 0 ||
        !S_ISDIR(info.st_mode) || info.st_uid != geteuid()) {
      continue;
    }
    const UniqueFd lock(open((path + kLockName).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
    if (!lock.valid() || !IsOfThisHost(lock.get())) continue;
    // An unlinked lock means that its owner has just finished, and the name may be in use anew.
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0 && fstat(lock.get(), &info) == 0 &&
        info.st_nlink > 0) {
      RemoveTree(path);
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Scratch>> Scratch::Create(const std::string& tree, uint64_t seed) {
  const std::string parent = ChooseParent(tree);
  if (parent.empty()) {
    return absl::FailedPreconditionError(
        "no writable folder for scratch files lies outside the tree: set TMPDIR");
  }
  RemoveAbandoned(parent);

  std::string path;
  for (uint64_t attempt = 0;; ++attempt) {
    path = absl::StrFormat("%s/%s%08x", parent, kPrefix, Mix(seed, attempt) >> 32);
    if (mkdir(path.c_str(), 0700) == 0) break;
    if (errno != EEXIST) return FileError("create", path);
  }
  std::unique_ptr<Scratch> scratch(new Scratch(path));
  // Lock the file before giving it its name, or another check could take the folder for abandoned.
  const std::string unnamed = path + "/new-lock";
  RETURN_IF_ERROR(WriteFile(unnamed, ThisHost()));
  scratch->lock_ = UniqueFd(open(unnamed.c_str(), O_RDWR | O_CLOEXEC));
  if (!scratch->lock_.valid()) return FileError("create", unnamed);
  if (flock(scratch->lock_.get(), LOCK_EX) == 0 &&
      rename(unnamed.c_str(), (path + kLockName).c_str()) != 0) {
    return FileError("create", path + kLockName);
  }
  return scratch;
}

absl::Status Scratch::CheckSpace() const {
  struct statvfs disk{};
  if (statvfs(path_.c_str(), &disk) != 0) return FileError("examine", path_);
  const uint64_t free_blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  if (disk.f_blocks == 0 || free_blocks * disk.f_frsize >= kLeastFreeBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the disk that holds ", DirectoryName(path_),
                                                   " is full: free some space or set TMPDIR"));
}

}  // namespace lockstep
