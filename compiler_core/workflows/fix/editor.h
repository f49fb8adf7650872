#pragma once

// Asks the Python SDK's editor (probes/sdk/python/_lockstep/editor) for edits of a guilty line.
//
// The two exchange messages (trace/message.h). The editor reads a "file", with `path` and
// `content`, for each file that has been edited already, and the line's readings (Reports). It
// writes an "edit", with `about` and `is_at_origin`, for each proposal, the best first. Each is
// followed by a "file" for each file that it changes.

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/trace/message.h"
#include "compiler_core/workflows/fix/draft.h"

namespace lockstep::engine::fix {

struct Proposal {
  // An instruction, such as "sort the set".
  std::string about;
  // The edit is where the set is made, so the order may now come from an earlier line.
  bool is_at_origin = false;
  // With the earlier edits.
  Draft draft;
};

// `readings` must not be empty.
absl::StatusOr<std::vector<Proposal>> ProposeEdits(const Draft& draft,
                                                   std::span<const Message> readings,
                                                   const std::atomic<bool>& cancelled);

}  // namespace lockstep::engine::fix
