#pragma once

// Tells a true cause from one that only disturbs another cause. A build path that is written into
// the output shows there under every heap layout. A path that only shifts the heap does not: what
// differs between the two paths is then something else under each layout.

#include <array>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

// A mark is a word, a line or a pair of adjacent lines of an output. This class tracks the marks
// that, in a series of pairs of runs, one side always has and the other side never has.
class LastingMarks {
 public:
  explicit LastingMarks(const WatchedJob& watched) : watched_(watched) {}

  // Reads the outputs of one more pair. The files are not needed afterwards.
  void Add(const std::array<Run, 2>& pair);
  bool empty() const { return !marks_ || ((*marks_)[0].empty() && (*marks_)[1].empty()); }

 private:
  const WatchedJob& watched_;
  // For each side. Absent before the first pair.
  std::optional<std::array<absl::flat_hash_set<uint64_t>, 2>> marks_;
};

}  // namespace lockstep::engine::explain
