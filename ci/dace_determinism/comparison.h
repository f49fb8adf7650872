#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ci/dace_determinism/cache.h"

namespace lockstep::ci::dace_determinism {

enum class Tag : uint8_t { kMatch, kDiffer, kCount, kSkip };

// All programs of one name.
struct Entry {
  std::string name;
  Tag tag = Tag::kMatch;
  // Of each run, those without an equal in the other.
  std::array<std::vector<Program>, 2> unmatched;
};

struct Comparison {
  size_t Count(Tag tag) const;

  // By name.
  std::vector<Entry> entries;
  // No test failed, so unequal counts of programs are the compiler's doing.
  bool healthy = false;
  int exit_code = 0;
  // Why the exit code is not zero.
  std::string problem;
};

Comparison Compare(const Cache& first, const Cache& second, bool healthy);

// The text of report.txt.
std::string Report(const Comparison& comparison);

// Compares made-up caches whose results are known.
absl::Status SelfCheck();

}  // namespace lockstep::ci::dace_determinism
