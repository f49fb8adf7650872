// Widens the view after it has refused a run's write.
//
// The preloaded library reports calls that failed, and the supervisor reports the calls that it
// watches. WasRefused picks out those attempts that the view made fail and that the user could have
// made on the real files. Any other failure is the command's own. For each refused attempt, Widen
// then changes a cover:
// - A socket or named pipe that was cut off is passed through to the real one.
// - A mount point that the command deletes or renames becomes a copy.
// - If an overlay cannot write to a folder of another user in the tree, the whole tree is copied.
// - Any other place gets an overlay if that is possible, or else a copy. A folder that is too large
//   to copy is split, so that its entries can be covered one by one.
//
// Each widening restarts the runs, so the new cover is made as wide as is cheap. If nothing works,
// the error names the setting that would let the command write to the real files.

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/run/isolator.h"

namespace lockstep::engine {
namespace {

// Each parallel run needs its own copies. So a large folder is only copied if the command deletes
// it, or has needed several of its entries. A small folder is copied whole at once, to save
// restarts.
constexpr CopyLimit kLargeCopy = {.entries = 100'000, .bytes = uint64_t{1} << 30};
constexpr CopyLimit kSmallCopy = {.entries = 5000, .bytes = uint64_t{64} << 20};
constexpr int kEntriesBeforeLargeCopy = 3;
constexpr int kMostWidenings = 20;

bool Exists(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0;
}

bool IsFolder(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

bool IsPipe(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_fifo(path, error);
}

// The nearest real folder that holds `path`.
std::string FolderAround(const std::string& path) {
  std::string folder(DirectoryName(path));
  while (folder.size() > 1 && !IsFolder(folder)) folder = std::string(DirectoryName(folder));
  return folder;
}

// Whether the user's permissions would allow the attempt on the real file.
bool IsPermitted(const Attempt& attempt) {
  if (access(FolderAround(attempt.path).c_str(), W_OK) == 0) return true;
  struct stat info{};
  if (attempt.kind == Attempt::kRemove || lstat(attempt.path.c_str(), &info) != 0) return false;
  return access(attempt.path.c_str(), W_OK) == 0 || (errno == EACCES && info.st_uid == geteuid());
}

bool UsesChannel(const Attempt& attempt) {
  return attempt.kind == Attempt::kCall ||
         (attempt.kind == Attempt::kWrite && attempt.error == EACCES && IsPipe(attempt.path));
}

}  // namespace

bool Isolator::WasRefused(const Attempt& attempt) const {
  const View& view = isolation_.view;
  const std::string& path = attempt.path;
  if (!path.starts_with('/') || IsWithin(path, settings_.scratch) || IsKernelFile(path))
    return false;
  // Python carries on if it cannot write its bytecode files, so that needs no wider view.
  if (absl::StrContains(path, "/__pycache__") && !view.IsPrivate(path)) return false;
  if (UsesChannel(attempt)) {
    if (!IsChannel(path) || view.At(path) || isolation_.Allows(path)) return false;
    if (linked()) return IsPipe(path) && access(path.c_str(), W_OK) == 0;
    return view.Of(path) == Cover::kOverlay && (IsPipe(path) || !deleted_channels_.contains(path));
  }
  if (attempt.kind == Attempt::kRead) return true;
  if (!IsPermitted(attempt)) return false;
  // The preloaded library redirects private paths to the copies, so an error that it saw on such a
  // path is the command's own.
  if (linked()) return !isolation_.Allows(path) && (attempt.error == 0 || !view.IsPrivate(path));

  const std::optional<Cover> own = view.At(path);
  const bool is_mounted =
      own ? own != Cover::kWritable && !(view.IsCopied(path) && view.IsCopied(DirectoryName(path)))
          : view.IsCopied(path) && IsChannel(path);
  if (attempt.kind == Attempt::kRemove && is_mounted) {
    return !mounts_.IsMountPoint(path) && !HoldsOwnFolder(path) &&
           !deleted_channels_.contains(path);
  }
  if (view.Of(path) == Cover::kOverlay)
    return attempt.error == EOVERFLOW || (attempt.error == 0 && BlocksCopyUp(attempt));
  return view.Of(path) == Cover::kReadOnly && (attempt.error == 0 || attempt.error == EROFS);
}

// Before an overlay changes a file, it copies the file and all folders above it to its upper layer.
// Returns whether that fails, because one of them belongs to another user or group.
bool Isolator::BlocksCopyUp(const Attempt& attempt) const {
  const std::string_view top = isolation_.view.OwnerOf(attempt.path);
  for (std::string_view at = attempt.path; at != top; at = DirectoryName(at)) {
    if (!IsOwn(std::string(at))) return true;
  }
  return false;
}

// Whether the attempt was aimed at a real file of which the run has a copy at another path.
bool Isolator::MissesCopy(const Attempt& attempt) const {
  return linked() && !UsesChannel(attempt) && isolation_.view.IsPrivate(attempt.path);
}

absl::Status Isolator::Widen(const std::set<Attempt>& refused) {
  if (++widenings_ > kMostWidenings)
    return Refusal(*refused.begin(), "the command writes to too many places outside its tree");
  for (const Attempt& attempt : refused) {
    if (MissesCopy(attempt)) {
      return Refusal(attempt,
                     "without a mount namespace, a static or Go program goes past the run's copy");
    }
  }
  for (const Attempt& attempt : refused) {
    // The cover for an earlier attempt may serve this one too.
    if (WasRefused(attempt) && !MissesCopy(attempt)) RETURN_IF_ERROR(WidenFor(attempt));
  }
  return absl::OkStatus();
}

absl::Status Isolator::WidenFor(const Attempt& attempt) {
  View& view = isolation_.view;
  const std::string& path = attempt.path;
  if (UsesChannel(attempt)) {
    if (deleted_channels_.contains(path))
      return Refusal(attempt, "the command both uses this named pipe and deletes it");
    view.covers[path] = Cover::kReadOnly;
    return absl::OkStatus();
  }
  if (linked()) return MakePrivate(attempt);
  if (attempt.kind == Attempt::kRemove && (view.At(path) || IsChannel(path)))
    return FreeMountPoint(attempt);
  if (!IsWithin(path, settings_.tree)) return MakePrivate(attempt);
  if (isolation_.kind == Isolation::Kind::kCopy) return Refusal(attempt, "it is a socket or pipe");
  CopyTree("the command writes to folders of another user or group");
  return absl::OkStatus();
}

// A mount point cannot be deleted or renamed, so make the file an ordinary entry of a private
// folder.
absl::Status Isolator::FreeMountPoint(const Attempt& attempt) {
  View& view = isolation_.view;
  const std::string& path = attempt.path;
  const std::string folder(DirectoryName(path));
  if (IsChannel(path) && view.IsPrivate(folder)) {
    view.covers.erase(path);
    deleted_channels_.insert(path);
    return absl::OkStatus();
  }
  if (!CanCopy(path, kLargeCopy))
    return Refusal(attempt, "it holds a mount point or is too large to copy");
  if (!view.IsCopied(folder)) Split(folder);
  Copy(path);
  return Settle();
}

absl::Status Isolator::MakePrivate(const Attempt& attempt) {
  const View& view = isolation_.view;
  // Choose the place to cover. An entry of a split folder is covered on its own, and most other
  // files together with their folder.
  std::string place = FolderAround(attempt.path);
  const bool stands_alone = view.At(attempt.path) || view.At(place) == Cover::kSplit ||
                            (view.At(place) == Cover::kOverlay && Exists(attempt.path)) ||
                            (IsFolder(attempt.path) && attempt.kind == Attempt::kWrite);
  if (stands_alone) place = attempt.path;

  const auto can_overlay = [&](const std::string& folder) {
    return !linked() && folder != "/" && IsFolder(folder) && !failed_overlays_.contains(folder) &&
           view.At(folder) != Cover::kOverlay;
  };
  if (view.Of(place) == Cover::kReadOnly && can_overlay(place)) {
    // An overlay on an outer folder costs no more, and saves later restarts.
    for (std::string outer(DirectoryName(place));
         !view.At(place) && !mounts_.IsMountPoint(place) && IsOwn(place) && can_overlay(outer) &&
         IsWritableFolder(outer) && mounts_.Below(outer).empty();
         outer = std::string(DirectoryName(outer))) {
      place = outer;
    }
    Overlay(place);
  } else if (const bool is_needed_whole =
                 stands_alone && (attempt.kind == Attempt::kRemove || !IsFolder(place));
             CanCopy(place, is_needed_whole ? kLargeCopy : kSmallCopy)) {
    Copy(WidestCopyAround(place));
    return absl::OkStatus();
  } else if (can_overlay(place)) {
    Overlay(place);
  } else if (IsFolder(place) && access(place.c_str(), R_OK) == 0 &&
             view.At(place) != Cover::kSplit) {
    Split(place);
  } else {
    return Refusal(attempt, absl::StrCat(place, " is too large to copy or cannot be read"));
  }
  return linked() ? absl::OkStatus() : Settle();
}

bool Isolator::CanCopy(const std::string& path, CopyLimit limit) const {
  return !HoldsOwnFolder(path) && mounts_.Below(path).empty() && access(path.c_str(), R_OK) == 0 &&
         Fits(path, limit);
}

// Returns the outermost folder around `path` that is worth copying along with it, or else `path`.
std::string Isolator::WidestCopyAround(std::string path) {
  for (;;) {
    std::string outer(DirectoryName(path));
    if (!IsWritableFolder(outer)) return path;
    const bool is_popular = ++copied_entries_[outer] == kEntriesBeforeLargeCopy;
    const bool is_copied = is_popular ? CanCopy(outer, kLargeCopy)
                                      : !isolation_.view.At(outer) && CanCopy(outer, kSmallCopy);
    if (!is_copied) return path;
    path = std::move(outer);
  }
}

absl::Status Isolator::Refusal(const Attempt& attempt, std::string_view why) const {
  const std::string cure =
      IsWithin(attempt.path, settings_.tree) && attempt.kind == Attempt::kRead
          ? "Allow user namespaces, or give the program a relative path"
          : absl::StrCat("To let the command change the real files there, set ",
                         kAllowWritesVariable, "=", FolderAround(attempt.path));
  return absl::FailedPreconditionError(
      absl::StrCat("Lockstep could not give the command a private ", attempt.path,
                   ", and kept it from the real one: ", why, ". ", cure));
}

}  // namespace lockstep::engine
