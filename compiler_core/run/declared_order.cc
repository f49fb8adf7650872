#include "compiler_core/run/declared_order.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine {

DeclaredOrder::DeclaredOrder(const RunRecord& run) : run_(run) {
  for (const JobActivity::Touch& touch : run.trace.activity.touches) {
    if (touch.changes()) changes_.emplace(touch.process, touch.path);
  }
}

const DeclaredOrder::Tool& DeclaredOrder::ToolAt(int process) {
  const auto [entry, is_new] = tools_.try_emplace(process);
  Tool& tool = entry->second;
  if (!is_new) return tool;
  tool.rules = RulesOf(run_, process);
  for (const auto& [name, rule] : tool.rules.by_target) {
    // A job may write a file on the side, which no rule says how to make.
    if (!rule.has_recipe) continue;
    tool.names[ReplacePath(AbsolutePath(name, tool.rules.directory), run_.trace.shown_tree,
                           run_.trace.tree)] = name;
  }
  return tool;
}

std::vector<std::string> DeclaredOrder::TargetsOf(int job, const Tool& tool,
                                                  const std::string& except) const {
  // CMake's makefiles build each of a project's targets with a sub-make, from a phony rule.
  for (const std::string& word : run_.trace.processes[run_.trace.Last(job)].arguments) {
    if (word.ends_with(".dir/build.make")) return {absl::StrCat(DirectoryName(word), "/all")};
  }
  std::set<std::string> targets;
  for (const int process : run_.trace.Family(job)) {
    for (auto [change, last] = changes_.equal_range(process); change != last; ++change) {
      const auto name = tool.names.find(std::string(change->second));
      if (name != tool.names.end() && name->first != except) targets.insert(name->second);
    }
  }
  return {targets.begin(), targets.end()};
}

bool DeclaredOrder::Holds(std::array<int, 2> jobs, const std::string& shared) {
  const int parent = run_.trace.processes[jobs[0]].parent;
  const Tool& tool = ToolAt(parent);
  if (tool.names.empty()) return false;
  const auto [entry, is_new] =
      prerequisites_.try_emplace({parent, TargetsOf(jobs[1], tool, shared)});
  if (is_new) entry->second = tool.rules.Prerequisites(entry->first.second);
  return std::ranges::any_of(TargetsOf(jobs[0], tool, ""),
                             [&](const std::string& name) { return entry->second.contains(name); });
}

}  // namespace lockstep::engine
