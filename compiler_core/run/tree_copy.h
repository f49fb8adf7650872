#pragma once

#include <sys/stat.h>

#include <map>
#include <string>

#include "absl/status/status.h"

namespace lockstep {

// A copy of the tree that serves one run after another, where no overlay can be mounted.
class TreeCopy {
 public:
  TreeCopy(std::string source, std::string place)
      : source_(std::move(source)), place_(std::move(place)) {}

  const std::string& place() const { return place_; }

  // Copies whatever the copy lacks: everything at first, then what the last run took from it.
  absl::Status Fill() { return Fill(""); }

  // Takes a file or folder out of the copy until the next Fill. `path` is as the user has it, and
  // one outside the tree is ignored.
  void Hide(const std::string& path);

  // Moves what a run wrote into `layer`, which then looks like an overlay's upper folder.
  absl::Status Harvest(const std::string& layer) { return Harvest("", layer); }

 private:
  absl::Status Fill(const std::string& relative);
  absl::Status CopyEntry(const std::string& relative, const struct stat& info);
  absl::Status Harvest(const std::string& relative, const std::string& layer);

  std::string source_;
  std::string place_;
  // Each entry as it was copied, by its path below the top, which starts with a slash.
  std::map<std::string, struct stat> copied_;
};

}  // namespace lockstep
