#pragma once

#include <sys/stat.h>

#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "compiler_core/run/view.h"

namespace lockstep::engine {

// Holds the copied and split folders of a view (view.h), and does by hand what an overlay would do.
//
// Each copy lies at its own path below `place`, so the copy of /src/app is PLACE/src/app. An entry
// inside it that has another cover gets a stub: an empty file or folder to mount on, or, in a view
// without mounts, a link to the real entry.
//
// Copying is slow, so one copy serves one run after another. Fill remembers the inode, mode and
// times of each entry. After a run, Harvest moves out every entry that is new or has changed, and
// the next Fill copies only what is then missing.
class TreeCopy {
 public:
  // The view must outlive the copy. It may change between runs.
  TreeCopy(const View& view, std::string place) : view_(&view), place_(std::move(place)) {}

  const std::string& place() const { return place_; }
  // The real paths of the sockets and named pipes that have stubs.
  const std::set<std::string>& channels() const { return channels_; }

  // Copies whatever is missing: everything at first, and later what the last run changed or
  // deleted.
  absl::Status Fill();

  // Removes a file or folder from the copy until the next Fill. `path` is the real path. Does
  // nothing if that is not part of the copy.
  void Hide(const std::string& path);

  // Adds `suffix` to a folder's name until the next Harvest. The old name becomes a link to the
  // new.
  absl::Status Rename(const std::string& folder, const std::string& suffix);

  // Moves what a run wrote into `layer`, which then looks like the upper folder of an overlay on
  // the root folder.
  absl::Status Harvest(const std::string& layer);

 private:
  absl::Status Fill(const std::string& path, bool in_split_folder);
  absl::Status FillFolder(const std::string& path, const struct stat& info);
  absl::Status MakeEntry(const std::string& path, const struct stat& info, bool is_stub);
  absl::Status Harvest(const std::string& path, const std::string& layer);

  const View* view_;
  std::string place_;
  // The status of each entry when it was created, by its real path.
  std::map<std::string, struct stat> made_;
  std::set<std::string> stubs_;
  std::set<std::string> channels_;
  // The old and the new path of the renamed folder, if there is one.
  std::pair<std::string, std::string> renamed_;
};

}  // namespace lockstep::engine
