#include "compiler_core/judge/program_names.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"

namespace lockstep::engine {

std::set<std::string> IrregularTests(std::span<const Run> runs) {
  std::set<std::string> tests;
  const auto first = std::ranges::find_if(runs, &RunRecord::succeeded);
  for (const Run& run : runs) {
    if (!run->succeeded()) continue;
    std::vector<std::pair<std::string, TestOutcome>> odd;
    std::ranges::set_symmetric_difference((*first)->reports.tests, run->reports.tests,
                                          std::back_inserter(odd));
    for (auto& [test, outcome] : odd) tests.insert(std::move(test));
  }
  return tests;
}

ProgramNames::ProgramNames(std::span<const Run> runs) {
  const std::set<std::string> irregular_tests = IrregularTests(runs);
  // By identity and test, the runs in which the compile gave a result.
  std::map<std::string, std::map<std::string, std::set<const RunRecord*>>> compiled;
  std::set<std::pair<std::string, std::string>> died;
  for (const Run& run : runs) {
    if (!run->succeeded()) continue;
    for (const InProcessCompile& compile : run->trace.compiles) {
      const std::string identity = compile.program.Identity();
      if (!compile.died_in.empty()) died.emplace(identity, compile.program.test);
      if (!compile.writes.empty()) compiled[identity][compile.program.test].insert(run.get());
    }
  }
  const size_t successes = std::ranges::count_if(runs, &RunRecord::succeeded);
  for (const auto& [identity, tests] : compiled) {
    for (const auto& [test, having] : tests) {
      // A compile that fails in some runs is a difference to report, and must not be excused.
      if (having.size() != successes && !died.contains({identity, test}))
        (irregular_tests.contains(test) ? irregular_ : shared_).insert(identity);
    }
  }
}

std::string ProgramNames::Of(const CompiledProgram& program) const {
  const std::string identity = program.Identity();
  return program.test.empty() || shared_.contains(identity)
             ? identity
             : absl::StrCat(identity, " in ", program.test);
}

bool ProgramNames::MayBeMissing(const CompiledProgram& program) const {
  return irregular_.contains(program.Identity());
}

}  // namespace lockstep::engine
