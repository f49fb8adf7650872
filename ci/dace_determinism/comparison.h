#pragma once

// Compares two build caches. Programs are grouped by name, and those with equal sources cancel out.
// A name matches if none is left, and differs if equally many are left on each side. Unequal
// numbers are a failure only if no test failed, since a failing test may not compile all its
// programs.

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
  // For each run, the programs that have no equal in the other run.
  std::array<std::vector<Program>, 2> unmatched;
};

struct Comparison {
  size_t Count(Tag tag) const;

  // By name.
  std::vector<Entry> entries;
  // No test failed, so unequal numbers of programs can only come from the compiler.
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
