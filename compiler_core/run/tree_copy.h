#pragma once

#include <sys/stat.h>

#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "compiler_core/run/view.h"

namespace lockstep::engine {

// The copied and split folders of a view, kept for one run after another. Each lies at its own path
// below `place`, so the copy of /src/app is PLACE/src/app. An entry that has another cover gets a
// stub: an empty file or folder to mount on, or in a view without mounts a link to the real entry.
class TreeCopy {
 public:
  // The view must outlive the copy. It may change between runs.
  TreeCopy(const View& view, std::string place) : view_(&view), place_(std::move(place)) {}

  const std::string& place() const { return place_; }
  // The real paths of the sockets and named pipes that have stubs.
  const std::set<std::string>& channels() const { return channels_; }

  // Copies whatever the copy lacks: everything at first, then what the last run took from it.
  absl::Status Fill();

  // Takes a file or folder out of the copy until the next Fill. `path` is as the user has it, and
  // one that is not copied is ignored.
  void Hide(const std::string& path);

  // Adds `suffix` to a folder's name until the next Harvest. Its usual name leads there too.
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
  // Each entry as it was made, by the user's path.
  std::map<std::string, struct stat> made_;
  std::set<std::string> stubs_;
  std::set<std::string> channels_;
  // The usual and the present name of the renamed folder, if there is one.
  std::pair<std::string, std::string> renamed_;
};

}  // namespace lockstep::engine
