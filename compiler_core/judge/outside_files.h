#pragma once

// Decides which of the files that a run leaves outside the tree are outputs.
//
// A build folder may lie anywhere: beside the tree, behind a link, or under /tmp. So a file outside
// is an output unless its path says otherwise. The path is read from where it parts from the
// tree's, and says otherwise if it leads through a cache, a hidden folder or bookkeeping, or into a
// temporary folder whose name does not come again in every run. A folder that the user chose, by a
// link in the tree, an argument of the command or running a build tool there, may itself have any
// name, and only the path below it is read.

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

class OutsideFiles {
 public:
  // Learns the chosen folders, and which names in temporary folders are steady.
  void Learn(std::span<const Run> runs);

  // `path` is absolute, and lies outside the tree.
  bool IsOutput(const std::string& path, const RunTrace& trace) const;

 private:
  void LearnChosenFolders(const RunRecord& run);

  std::set<std::string> chosen_folders_;
  // The files and folders at the top of a temporary folder that every successful run wrote.
  std::set<std::string> steady_temporaries_;
  bool has_read_links_ = false;
};

// The deepest folder that holds both paths. Empty for the root.
std::string_view CommonFolder(std::string_view first, std::string_view second);

// If `path` lies in a temporary folder: its ancestor just below that folder, or just below the
// folder that it shares with the tree if that is deeper. Otherwise empty.
std::string_view TopOfTemporary(std::string_view path, const RunTrace& trace);

}  // namespace lockstep::engine
