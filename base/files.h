#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace lockstep {

// Owns a file descriptor.
class UniqueFd {
 public:
  explicit UniqueFd(int fd = -1) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_;
};

// Returns the current errno as the error "cannot ACTION PATH: reason".
absl::Status FileError(std::string_view action, std::string_view path);

absl::StatusOr<std::string> ReadFile(const std::string& path);
absl::StatusOr<std::string> ReadAll(int fd, std::string_view name);
absl::Status WriteAll(int fd, std::string_view content, std::string_view name);
absl::Status WriteFile(const std::string& path, std::string_view content);
absl::Status MakeDirectories(const std::string& path);
// The names in a folder, sorted.
absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);

// Writes a file under a temporary name, and renames it on Commit, so that readers never see part of
// it. A symbolic link at the path is replaced, and not followed.
class AtomicFile {
 public:
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(const std::string& path, unsigned mode);
  ~AtomicFile();

  absl::Status Append(std::string_view content) { return WriteAll(file_.get(), content, path_); }
  absl::Status SetOwner(uid_t user, gid_t group);
  // With `durable`, the content is synced to the disk before the rename.
  absl::Status Commit(bool durable);

 private:
  AtomicFile() = default;

  std::string path_;
  std::string draft_;
  UniqueFd file_;
};

// Removes a file or folder, even one that holds folders without permissions. Follows no link.
void RemoveTree(const std::string& path);

// Lexical helpers for normalised paths.
std::string_view BaseName(std::string_view path);
std::string_view DirectoryName(std::string_view path);
bool IsWithin(std::string_view path, std::string_view directory);
// `path` made absolute against `directory`, with "." and ".." resolved.
std::string AbsolutePath(std::string_view path, std::string_view directory);

// `path` with its symbolic links resolved, as far as it exists. Empty if that fails.
std::string RealPath(const std::string& path);

// The top of the git checkout around `directory`, or else `directory`.
std::string CheckoutAround(const std::string& directory);

}  // namespace lockstep
