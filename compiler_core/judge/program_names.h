#pragma once

#include <set>
#include <span>
#include <string>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// Names the programs of in-process compiles so that they pair across runs, however tests were
// ordered or spread over workers.
class ProgramNames {
 public:
  ProgramNames() = default;
  explicit ProgramNames(std::span<const Run> runs);

  // Such as "add@0123abcd in test_add". Tests may share a program through a cache in memory, and
  // then whichever test runs first compiles it. The name of such a program leaves out the test.
  std::string Of(const CompiledProgram& program) const;

  // Whether a run may lack the program just because some test was flaky or not reached.
  bool MayBeMissing(const CompiledProgram& program) const;

 private:
  // The identities of programs that some test compiled in only some runs: `irregular_` if that test
  // is one of IrregularTests, and otherwise `shared_`.
  std::set<std::string> shared_;
  std::set<std::string> irregular_;
};

// The tests whose outcome is not the same in all successful runs.
std::set<std::string> IrregularTests(std::span<const Run> runs);

}  // namespace lockstep::engine
