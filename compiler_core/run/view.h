#pragma once

// A view describes the file system as runs see it: for each path, whether they get the real file,
// an overlay or a copy. It is only a description. The isolator chooses it, and the supervisor and
// TreeCopy build it. For example:
//
//     /home/me          kSplit     has a mount below it, so it cannot be overlaid
//     /home/me/app      kOverlay   the tree
//     /home/me/data     kReadOnly  that mount
//     /tmp              kOverlay

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::engine {

// What a run finds in place of a real file or folder.
enum class Cover : uint8_t {
  kReadOnly,  // The real file, read-only. A socket or named pipe works as usual.
  kWritable,  // The real file, which the run can change.
  kOverlay,   // The real folder, under a layer that takes the run's writes.
  kCopy,      // A private copy.
  kSplit,     // A private folder, in which each real entry has its own cover.
};

// A cover applies to a path and to everything below it, up to the next cover. A path without any is
// read-only. All paths are absolute and free of symbolic links.
struct View {
  // The cover that is set for exactly this path.
  std::optional<Cover> At(std::string_view path) const;
  // The path whose cover applies to `path`, or "/" if none does.
  std::string_view OwnerOf(std::string_view path) const;
  // The cover that applies to `path`. A new entry in a split folder counts as a copy.
  Cover Of(std::string_view path) const;
  // Whether a run's writes to `path` leave the real file alone.
  bool IsPrivate(std::string_view path) const;
  // Whether `path` lies in a TreeCopy.
  bool IsCopied(std::string_view path) const;

  // Gives `folder` and all its ancestors the cover kSplit, except those that are already copied.
  void SplitDownTo(std::string_view folder);
  // Removes the covers below `folder`, except on writable folders, sockets, pipes and devices,
  // where a run has to reach the real thing.
  void ClearBelow(std::string_view folder);

  // Sorted by path, so a folder comes before its contents.
  std::map<std::string, Cover, std::less<>> covers;
  // Whether the view is built from symbolic links instead of mounts. This decides what becomes of a
  // real entry without a cover in a split folder: with links it is a link to the real entry, and
  // with mounts it is copied.
  bool linked = false;
};

}  // namespace lockstep::engine
