#include "client/report/report_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace lockstep::client {
namespace {

constexpr int kMostLinks = 40;

// /dev/stderr may be a regular file, but one that others are writing to and must not be replaced.
bool IsStream(const std::string& path) {
  struct stat info{};
  return path.starts_with("/dev/fd/") || path.starts_with("/dev/std") ||
         path.starts_with("/proc/self/fd/") ||
         (stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode));
}

// Unlike realpath, also works when the last link's target does not exist yet.
std::string FollowLinks(std::filesystem::path path) {
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code error;
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / target;
  }
  return path;
}

std::string TemporaryBeside(std::string_view path) {
  return absl::StrCat(DirectoryName(path), "/.lockstep-", absl::Hex(std::random_device()()));
}

UniqueFd CreateNew(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

}  // namespace

bool IsStandardOutput(std::string_view path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1";
}

absl::Status ValidateReportFile(const std::string& path) {
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (exists && S_ISDIR(info.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", path, ": it is a folder"));
  }
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT || IsStream(path)) {
    return FileError("write", path);
  }
  if (IsStream(path)) return absl::OkStatus();
  const std::string temporary = TemporaryBeside(FollowLinks(path));
  if (!CreateNew(temporary).valid()) return FileError("write", path);
  unlink(temporary.c_str());
  return absl::OkStatus();
}

absl::Status PublishReport(const std::string& path, std::string_view content) {
  if (IsStream(path)) {
    const UniqueFd stream(open(path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
    return stream.valid() ? WriteAll(stream.get(), content, path) : FileError("write", path);
  }
  const std::string target = FollowLinks(path);
  const std::string temporary = TemporaryBeside(target);
  const UniqueFd file = CreateNew(temporary);
  if (!file.valid()) return FileError("write", path);
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(file.get(), old.st_mode & 0777);
  absl::Status status = WriteAll(file.get(), content, path);
  if (status.ok() && (fsync(file.get()) != 0 || rename(temporary.c_str(), target.c_str()) != 0))
    status = FileError("write", path);
  if (status.ok()) return status;
  unlink(temporary.c_str());
  // What an earlier check left there must not pass for this one's result.
  unlink(target.c_str());
  return status;
}

}  // namespace lockstep::client
