#pragma once

// What the source files of LocalRunner share: where one run keeps its files.

#include <string>

#include "compiler_core/run/local_runner.h"
#include "compiler_core/run/tree_copy.h"

namespace lockstep::engine {

// Subfolders of a run's folder. They receive what the run wrote to the copies in its view, and what
// it wrote beside its moved tree.
inline constexpr char kCopiedFolder[] = "/copied";
inline constexpr char kSurroundingsFolder[] = "/around";

// In the scratch folder: a link to the user's home folder, which gives that another name.
inline constexpr char kOtherHome[] = "/home";

// The real path of TMPDIR, or else /tmp.
std::string TemporaryFolder(const Variables& variables);

// Gives a run that came after `earlier` just the files that `earlier` has: its own where it wrote
// them again, and otherwise those that it left as they were. What a build prints when it has less
// to do, and the backups that it makes, are thus no difference.
absl::Status KeepEarlierFiles(const RunRecord& earlier, RunRecord& record);

// The paths of one run. A "shown" path is the one that the run sees. Every run sees its folder at
// the same path, so that the folder's name cannot cause a difference.
struct LocalRunner::Places {
  std::string folder;
  std::string shown_folder;
  // If the tree is moved, the folder that mirrors the root folder and contains the tree.
  std::string mirror;
  // What is appended to the name of a moved tree, such as "-1f2e".
  std::string suffix;
  std::string shown_tree;
  std::string temporary;
};

// The copies that belong to one worker thread. Its runs reuse them one after another.
struct LocalRunner::Slot {
  TreeCopy view;
  TreeCopy surroundings;
};

}  // namespace lockstep::engine
