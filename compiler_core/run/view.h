#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::engine {

// What a run finds in place of a real file or folder.
enum class Cover : uint8_t {
  kReadOnly,  // The real one, and writes are refused. A socket or named pipe works as usual.
  kWritable,  // The real one, and writes reach it.
  kOverlay,   // The real folder, under a layer that takes the run's writes.
  kCopy,      // A copy.
  kSplit,     // A folder of the run's own, in which each real entry has a cover of its own.
};

// The covers of the whole file system, as runs see it. A cover applies to a path and to all below
// it, up to the next cover. What has none is read-only. Paths are absolute and free of links.
struct View {
  // The cover that is set for exactly this path.
  std::optional<Cover> At(std::string_view path) const;
  // The path whose cover applies to `path`, or "/" if none does.
  std::string_view OwnerOf(std::string_view path) const;
  // The cover that applies to `path`. A new entry in a split folder counts as a copy.
  Cover Of(std::string_view path) const;
  // Whether what a run writes at `path` stays its own.
  bool IsPrivate(std::string_view path) const;
  // Whether `path` lies in a TreeCopy.
  bool IsCopied(std::string_view path) const;

  // Makes `folder` and every folder that holds it a split one, unless it is copied already.
  void SplitDownTo(std::string_view folder);
  // Removes the covers below `folder`, but for those that let a run reach something real.
  void ClearBelow(std::string_view folder);

  // In this order, a folder comes before what it holds.
  std::map<std::string, Cover, std::less<>> covers;
  // Whether the view is made without mounts. In a split folder, a real entry that has no cover is
  // then a link to the real one. With mounts it is copied.
  bool linked = false;
};

}  // namespace lockstep::engine
