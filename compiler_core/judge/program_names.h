#pragma once

#include <set>
#include <span>
#include <string>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// Names programs so that they pair across runs, however tests were ordered or spread over workers.
class ProgramNames {
 public:
  ProgramNames() = default;
  explicit ProgramNames(std::span<const Run> runs);

  // Its identity and its test. A program that tests share through a cache in memory is compiled by
  // whichever comes first, and so goes without.
  std::string Of(const CompiledProgram& program) const;

  // Whether a run may lack the program just because some test was flaky or not reached.
  bool MayBeMissing(const CompiledProgram& program) const;

 private:
  std::set<std::string> shared_;
  std::set<std::string> irregular_;
};

// The tests that did not end alike in all successful runs.
std::set<std::string> IrregularTests(std::span<const Run> runs);

}  // namespace lockstep::engine
