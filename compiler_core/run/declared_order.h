#pragma once

// Tells whether a build's rules force one job to run before another.
//
// A job that starts after another has ended may have waited for it, or only for a free slot. If
// the rules of the tool that started both say that the later job's target depends on the earlier
// one's, no run is needed to find out. A job's targets are those that it wrote.

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/run/build_rules.h"

namespace lockstep::engine {

class DeclaredOrder {
 public:
  explicit DeclaredOrder(const RunRecord& run);

  // `jobs` are two children of one process, the earlier first, and both used `shared`.
  bool Holds(std::array<int, 2> jobs, const std::string& shared);

 private:
  struct Tool {
    BuildRules rules;
    // The names of the targets, by their real paths.
    std::map<std::string, std::string> names;
  };

  const Tool& ToolAt(int process);
  std::vector<std::string> TargetsOf(int job, const Tool& tool, const std::string& except) const;

  const RunRecord& run_;
  std::multimap<int, std::string_view> changes_;
  std::map<int, Tool> tools_;
  // By the targets of a job, all that they depend on.
  std::map<std::pair<int, std::vector<std::string>>, std::set<std::string>> prerequisites_;
};

}  // namespace lockstep::engine
