#pragma once

// Decides which of the files that a run leaves outside the tree are outputs.
//
// A build folder may lie anywhere: beside the tree, behind a link, or under /tmp. So a file outside
// the tree is an output by default. Only the part of its path that it does not share with the tree
// is examined. The file is no output if that part leads through a cache, a hidden folder or
// bookkeeping, or into a temporary folder whose name is not the same in every run.
//
// A folder counts as chosen by the user if a link in the tree or an argument of the command leads
// to it, or if a build tool runs there. Such a folder may have any name, and only the path below it
// is examined.

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

class OutsideFiles {
 public:
  // Learns the chosen folders, and which names in temporary folders are the same in every run.
  void Learn(std::span<const Run> runs);

  // `path` is absolute, and lies outside the tree.
  bool IsOutput(const std::string& path, const RunTrace& trace) const;

 private:
  void LearnChosenFolders(const RunRecord& run);

  std::set<std::string> chosen_folders_;
  // The values of variables such as GOCACHE.
  std::set<std::string> cache_folders_;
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
