#include "proto/files.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <filesystem>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

constexpr int kMostLinks = 40;
constexpr off_t kFingerprintBytes = 64 << 10;

std::string Sha256(std::string_view content) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  CHECK(SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(),
               reinterpret_cast<unsigned char*>(digest.data())) != nullptr);
  return digest;
}

int64_t Nanoseconds(const timespec& time) {
  return absl::ToUnixNanos(absl::TimeFromTimespec(time));
}

// Returns `File.stamp`, or zero if the file changed too recently or the boot id is unknown.
uint64_t StampOf(const struct stat& info) {
  static const auto* const kBoot =
      new std::string(ReadFile("/proc/sys/kernel/random/boot_id").value_or(""));
  if (kBoot->empty() || absl::Now() - absl::TimeFromTimespec(info.st_ctim) < kCoarsestFileTime)
    return 0;
  uint64_t stamp = 0;
  memcpy(&stamp,
         Sha256(absl::StrCat(*kBoot, info.st_dev, " ", info.st_ino, " ", Nanoseconds(info.st_ctim),
                             " ", Nanoseconds(info.st_mtim)))
             .data(),
         sizeof stamp);
  return stamp;
}

std::string Child(std::string_view folder, std::string_view name) {
  return absl::StrCat(folder == "/" ? "" : folder, "/", name);
}

}  // namespace

bool IsPlainPath(std::string_view path) {
  return path.starts_with('/') && !path.starts_with("//") && path.size() < PATH_MAX &&
         !absl::StrContains(path, '\0') && AbsolutePath(path, "/") == path;
}

std::string BlobId(std::string_view content) { return absl::BytesToHexString(Sha256(content)); }

v1::File Examine(const std::string& path) {
  v1::File file;
  file.set_path(path);
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) return file;
  if (S_ISDIR(info.st_mode)) {
    file.set_kind(v1::File::FOLDER);
  } else if (S_ISLNK(info.st_mode)) {
    std::error_code error;
    file.set_kind(v1::File::LINK);
    file.set_target(std::filesystem::read_symlink(path, error).string());
  } else if (S_ISREG(info.st_mode)) {
    file.set_kind(v1::File::REGULAR);
    file.set_size(info.st_size);
    file.set_executable((info.st_mode & S_IXUSR) != 0);
    file.set_permissions(info.st_mode & 0777);
    file.set_modified(Nanoseconds(info.st_mtim));
    file.set_stamp(StampOf(info));
  } else {
    file.set_special(true);
  }
  return file;
}

absl::Status ReadChunks(const std::string& path,
                        absl::FunctionRef<absl::Status(std::string_view)> visit) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.valid()) return FileError("read", path);
  const auto buffer = std::make_unique_for_overwrite<char[]>(kChunkBytes);
  for (size_t filled = 0;;) {
    const ssize_t count = read(file.get(), &buffer[filled], kChunkBytes - filled);
    if (count < 0 && errno != EINTR) return FileError("read", path);
    filled += std::max<ssize_t>(count, 0);
    if (filled == kChunkBytes || (count == 0 && filled != 0))
      RETURN_IF_ERROR(visit({buffer.get(), std::exchange(filled, 0)}));
    if (count == 0) return absl::OkStatus();
  }
}

absl::Status AddContent(v1::File& file) {
  file.clear_chunks();
  file.set_has_content(true);
  if (file.kind() == v1::File::FOLDER) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(file.path()));
    file.add_chunks(BlobId(absl::StrJoin(names, "/")));
    return absl::OkStatus();
  }
  file.set_size(0);
  return ReadChunks(file.path(), [&](std::string_view chunk) {
    file.add_chunks(BlobId(chunk));
    file.set_size(file.size() + chunk.size());
    return absl::OkStatus();
  });
}

bool Agree(const v1::File& first, const v1::File& second) {
  if (first.kind() != second.kind() || first.target() != second.target() ||
      first.special() != second.special() || first.executable() != second.executable() ||
      ((first.size_matters() || second.size_matters()) && first.size() != second.size()) ||
      (first.has_permissions() && second.has_permissions() &&
       first.permissions() != second.permissions()) ||
      (first.has_modified() && second.has_modified() && first.modified() != second.modified()))
    return false;
  return !first.has_content() || !second.has_content() ||
         std::ranges::equal(first.chunks(), second.chunks());
}

bool Holds(const v1::File& file) {
  v1::File present = Examine(file.path());
  if (struct stat info{}; file.kind() == v1::File::FOLDER && file.has_modified() &&
                          lstat(file.path().c_str(), &info) == 0)
    present.set_modified(Nanoseconds(info.st_mtim));
  if (!Agree(file, present)) return false;
  if (!file.has_content()) return true;
  if (file.size() != present.size()) return false;
  return (file.stamp() != 0 && file.stamp() == present.stamp()) ||
         (AddContent(present).ok() && Agree(file, present));
}

v1::File Resolve(std::string_view path, bool follow_last,
                 absl::FunctionRef<void(const v1::File&)> visit) {
  // The components that remain, with the next one at the back.
  std::vector<std::string> rest;
  const auto push = [&](std::string_view text) {
    const std::vector<std::string> names = absl::StrSplit(text, '/', absl::SkipEmpty());
    rest.insert(rest.end(), names.rbegin(), names.rend());
  };
  push(path);
  std::string folder = "/";
  for (int links = 0; !rest.empty();) {
    const std::string name = std::move(rest.back());
    rest.pop_back();
    if (name == "..") folder = std::string(DirectoryName(folder));
    if (name == "." || name == "..") continue;
    v1::File file = Examine(Child(folder, name));
    const bool is_link = file.kind() == v1::File::LINK && links++ < kMostLinks;
    if (rest.empty() && !(is_link && follow_last)) return file;
    if (file.kind() != v1::File::ABSENT) visit(file);
    if (is_link) {
      if (file.target().starts_with('/')) folder = "/";
      push(file.target());
    } else if (file.kind() == v1::File::FOLDER) {
      folder = file.path();
    } else {
      v1::File absent;
      absent.set_path(Child(file.path(), absl::StrJoin(rest.rbegin(), rest.rend(), "/")));
      return absent;
    }
  }
  return Examine(folder);
}

std::string Fingerprint(const std::string& program) {
  const UniqueFd file(open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size < 0) return "";
  std::string sample = absl::StrCat(size);
  for (const off_t start : {off_t{0}, std::max<off_t>(size - kFingerprintBytes, 0)}) {
    std::string part(kFingerprintBytes, '\0');
    part.resize(std::max<ssize_t>(pread(file.get(), part.data(), part.size(), start), 0));
    sample += part;
  }
  return BlobId(sample);
}

bool StaysWithin(const v1::File& link, std::string_view root) {
  // Refuse ".." after a name: if that name is itself a link, ".." leads somewhere else than the
  // text suggests.
  bool named = link.target().starts_with('/');
  for (const std::string_view name : absl::StrSplit(link.target(), '/', absl::SkipEmpty())) {
    if (name == ".." && named) return false;
    named = named || (name != "." && name != "..");
  }
  return IsWithin(AbsolutePath(link.target(), DirectoryName(link.path())), root);
}

bool TreeChecker::HasFolder(std::string_view path) const {
  const auto found = kinds_.find(path);
  return found != kinds_.end() && found->second == v1::File::FOLDER;
}

absl::Status TreeChecker::Add(const v1::File& file) {
  const std::string& path = file.path();
  const auto refuse = [&](std::string_view reason) {
    return absl::InvalidArgumentError(absl::StrCat("cannot take the file ", path, ": ", reason));
  };
  if (!IsPlainPath(path)) return refuse("its path is not absolute and plain");
  if (IsWithin(path, "/proc") || IsWithin(path, "/sys") || IsWithin(path, "/dev"))
    return refuse("nothing can be sent from /proc, /sys or /dev");
  if (!IsWithin(path, root_) && !(IsWithin(root_, path) && file.kind() == v1::File::FOLDER))
    return refuse("it lies outside the tree");
  if (!HasFolder(DirectoryName(path))) return refuse("it does not follow its folder");
  if (!kinds_.emplace(path, file.kind()).second) return refuse("it is listed twice");
  switch (file.kind()) {
    case v1::File::FOLDER:
      return absl::OkStatus();
    case v1::File::LINK:
      if (file.target().empty() || absl::StrContains(file.target(), '\0'))
        return refuse("it is a link with no valid target");
      return root_ == "/" || StaysWithin(file, root_) ? absl::OkStatus()
                                                      : refuse("it is a link out of the tree");
    case v1::File::REGULAR:
      return std::cmp_equal(file.chunks_size(),
                            file.size() / kChunkBytes + (file.size() % kChunkBytes != 0 ? 1 : 0))
                 ? absl::OkStatus()
                 : refuse("its chunks do not fit its size");
    default:
      return refuse("it is not a file, folder or link");
  }
}

std::vector<std::string> TreePieces(const FileList& files) {
  std::vector<std::string> pieces(1);
  for (const v1::File& file : files) {
    // Concatenating serialised messages merges them, which appends to `files`.
    v1::Files one;
    *one.add_files() = file;
    if (pieces.back().size() + one.ByteSizeLong() > kChunkBytes) pieces.emplace_back();
    one.AppendToString(&pieces.back());
  }
  return pieces;
}

}  // namespace lockstep
