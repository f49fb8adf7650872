#pragma once

// Finds an edit for one guilty line of Python.
//
// The output may still differ for other lines, so whole runs cannot judge one edit. Each edit gets
// two pinned runs instead (explain/site/sites.h). One of them flips every site in the edited files,
// but for the other guilty lines. The edit works if the two agree, and have not lost any of the
// work that the unedited runs did. Only the check that follows can verify it.
//
// An edit that keeps the order of insertion may just pass on the order of an earlier set. If no
// edit works, such an edit is taken, and the next check names the earlier line.

#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/workflows/fix/draft.h"

namespace lockstep::engine::fix {

// A line of a file, as the draft has it.
struct Line {
  auto operator<=>(const Line&) const = default;
  // The same line after more edits.
  Line After(Workspace& workspace, const Draft& from, const Draft& to) const;

  std::string path;
  int number = 0;
};

struct LineResult {
  // Empty if no edit works. Equal to the draft that was given if the line is no longer guilty.
  std::optional<Draft> draft;
  // What was done, or why nothing was.
  std::string text;
  std::vector<std::string> tried;
};

// `job` is the command, or the tests that show the line's fault.
absl::StatusOr<LineResult> FixLine(Session& session, const Job& job, Workspace& workspace,
                                   const Draft& draft, const Line& line,
                                   const std::set<Line>& other_guilty,
                                   const std::atomic<bool>& cancelled);

}  // namespace lockstep::engine::fix
