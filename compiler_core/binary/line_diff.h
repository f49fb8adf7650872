#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/edit_script.h"

namespace lockstep::engine::binary {

inline constexpr size_t kDiffLimit = size_t{256} * 1024;

// The lines in which two texts differ. Points into the texts.
class LineDiff {
 public:
  LineDiff(std::string_view first, std::string_view second);

  // The lines from shortly before the first difference, each with its newline. Edits index these.
  const std::vector<std::string_view>& first() const { return first_; }
  const std::vector<std::string_view>& second() const { return second_; }
  const std::vector<Edit>& edits() const { return edits_; }
  // How many equal lines come before those.
  size_t skipped() const { return skipped_; }
  // False if the texts were too long to be compared to their ends.
  bool complete() const { return complete_; }

  // The hunks of a unified diff, each with `heading` after its ranges. Stops soon after kDiffLimit.
  std::string Hunks(std::string_view heading = "") const;

 private:
  void AppendHunk(size_t begin, size_t end, std::string_view heading, std::string& out) const;

  std::vector<std::string_view> first_;
  std::vector<std::string_view> second_;
  std::vector<Edit> edits_;
  size_t skipped_ = 0;
  bool complete_ = true;
};

// Removes the first line from `text` and returns it, with its newline.
std::string_view TakeLine(std::string_view& text);

// Whether the texts hold the same lines, in whatever order.
bool HaveSameLines(std::string_view first, std::string_view second);

}  // namespace lockstep::engine::binary
