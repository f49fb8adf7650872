#pragma once

// Finds the code of a program that a Python compiler took from its cache during the run.
//
// Such a compile reports keys and no code. Another compile of the run has one of those keys and the
// code. Which of the two came first may differ between runs, as with parallel tests, so both count
// as having given that code.

#include <cstdint>
#include <map>
#include <vector>

#include "compiler_core/trace/run_trace.h"

namespace lockstep::engine {

class CodeByKey {
 public:
  explicit CodeByKey(const RunTrace& trace);

  bool HasOnlyKeys(const InProcessCompile& compile) const;
  // The files of code that `compile` took from another. Empty unless it is a cache hit.
  std::vector<int> TakenBy(const InProcessCompile& compile) const;

 private:
  const RunTrace& trace_;
  // By the digest of a key.
  std::map<uint64_t, std::vector<int>> code_;
};

}  // namespace lockstep::engine
