#pragma once

// Edited copies of the user's files, which only runs see.

#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "base/scratch.h"
#include "compiler_core/workflows/common/session.h"

namespace lockstep::engine::fix {

// The new content of each edited file, by its real path.
using Draft = std::map<std::string, std::string>;

// Keeps each file as it was when it was first read, and the copies that runs see in its place.
class Workspace {
 public:
  static absl::StatusOr<Workspace> Create(const std::string& tree);

  // Empty for a file that cannot be read.
  const std::string& Original(const std::string& path);
  const std::string& Content(const Draft& draft, const std::string& path);
  absl::StatusOr<StandIns> Write(const Draft& draft);

  // The change of one file. A file outside the tree, or in a Python environment, is named as in
  // its package.
  v1::Fix::File Describe(const std::string& path, const std::string& content);
  std::string Diff(const std::string& path, const std::string& content);

 private:
  std::string tree_;
  std::unique_ptr<Scratch> scratch_;
  int copies_ = 0;
  std::map<std::string, std::string> originals_;
};

// The number that a line of `before` has in `after`. Changed lines are paired from the last.
int LineAfter(std::string_view before, std::string_view after, int line);
// The numbers of the lines of `after` that `before` does not have.
std::set<int> NewLines(std::string_view before, std::string_view after);

}  // namespace lockstep::engine::fix
