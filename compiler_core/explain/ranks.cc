#include "compiler_core/explain/ranks.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/rank_pair.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine::explain {
namespace {

// The node in which each rank compiled one program.
using Twins = std::map<int, int>;

std::string NamesOf(const Twins& twins) {
  return absl::StrCat(twins.size() == 1 ? "rank " : "ranks ",
                      absl::StrJoin(twins, ", ", [](std::string* out, const auto& twin) {
                        absl::StrAppend(out, twin.first);
                      }));
}

// Puts the nth compile of each rank that has one key with the nth of the other ranks.
std::vector<Twins> PairBy(const RunTrace& trace, const std::set<int>& nodes, bool by_variant) {
  std::map<std::pair<std::string, int>, int> counts;
  std::map<std::pair<std::string, int>, size_t> places;
  std::vector<Twins> all;
  for (const int node : nodes) {
    const InProcessCompile& compile = *trace.CompileAt(node);
    const CompiledProgram& program = compile.program;
    const int rank = compile.rank.value_or(0);
    const std::string key = absl::StrCat(by_variant ? program.Identity() : program.name, "\n",
                                         program.tool, "\n", program.test);
    const size_t place = places.try_emplace({key, counts[{key, rank}]++}, all.size()).first->second;
    all.resize(places.size());
    all[place][rank] = node;
  }
  return all;
}

class Comparer {
 public:
  Comparer(const Evidence& evidence, int witness)
      : evidence_(evidence), run_(*evidence.runs[witness]), witness_(witness) {}

  absl::StatusOr<RankComparison> Compare() && {
    const RunTrace& trace = run_.trace;
    std::set<int> nodes;
    std::set<int> ranks;
    for (int node = 0; node < trace.node_count(); ++node) {
      const InProcessCompile* compile = trace.CompileAt(node);
      if (compile == nullptr || !compile->rank || compile->writes.empty()) continue;
      nodes.insert(node);
      ranks.insert(*compile->rank);
    }
    result_.facts.ranks = ranks.size();
    std::vector<Twins> programs = PairBy(trace, nodes, /*by_variant=*/true);
    std::erase_if(programs, [&](const Twins& twins) { return twins.size() != ranks.size(); });
    for (const Twins& twins : programs) {
      for (const auto& [rank, node] : twins) nodes.erase(node);
    }
    std::ranges::move(PairBy(trace, nodes, /*by_variant=*/false), std::back_inserter(programs));
    for (const Twins& twins : programs) {
      if (twins.size() != trace.ranks.size()) AddUnshared(twins);
      if (twins.size() > 1) RETURN_IF_ERROR(Compare(twins));
    }
    std::ranges::stable_partition(result_.findings, [](const Finding& finding) {
      return finding.kind == Finding::Kind::kRanksDiffer;
    });
    return std::move(result_);
  }

 private:
  absl::Status Compare(const Twins& twins) {
    ++result_.facts.shared_programs;
    std::vector<Twins> groups;
    std::optional<Finding> warning;
    for (const auto& [rank, node] : twins) {
      size_t index = 0;
      for (; index < groups.size(); ++index) {
        ASSIGN_OR_RETURN(std::optional<Finding> finding, Compare(groups[index], node));
        if (finding && finding->kind == Finding::Kind::kRanksDiffer) continue;
        if (!warning || (finding && finding->leaves_unjudged)) warning = std::move(finding);
        break;
      }
      groups.resize(std::max(groups.size(), index + 1));
      groups[index][rank] = node;
    }
    const Twins& most = *std::ranges::max_element(groups, {}, &Twins::size);
    for (const Twins& group : groups) {
      if (&group == &most) continue;
      ASSIGN_OR_RETURN(std::optional<Finding> finding, Compare(most, group.rbegin()->second));
      if (!finding) continue;
      finding->blame.detail = absl::StrCat(NamesOf(group), " against ", NamesOf(most));
      Add(*std::move(finding));
    }
    if (warning) Add(*std::move(warning));
    return absl::OkStatus();
  }

  // A group's highest rank stands for it, since the lowest may have had its number folded away.
  absl::StatusOr<std::optional<Finding>> Compare(const Twins& group, int node) const {
    return CompareRankPair(evidence_, run_, {group.rbegin()->second, node});
  }

  void AddUnshared(const Twins& twins) {
    const Unit unit(run_.trace, twins.begin()->second);
    Add({.kind = Finding::Kind::kRankSpecific,
         .blame = {unit.Id(evidence_.job->directory), unit.Tool(), "compilation",
                   absl::StrCat("it is compiled only by ", NamesOf(twins))},
         .sides = {NamesOf(twins), ""}});
  }

  void Add(Finding finding) {
    if (finding.kind == Finding::Kind::kRanksDiffer)
      result_.facts.differing.insert(finding.blame.unit.name);
    if (finding.leaves_unjudged) {
      result_.gaps.push_back(HidingGap(
          Gap::NOT_COMPARED,
          absl::StrCat("the ranks' code for ", finding.blame.unit.name,
                       " could not be compared once a rank's own number had been folded away"),
          "pass the rank's number to the program as an input"));
    }
    finding.witnesses = {witness_};
    AddOrGroup(std::move(finding), result_.findings);
  }

  const Evidence& evidence_;
  const RunRecord& run_;
  const int witness_;
  RankComparison result_;
};

}  // namespace

absl::StatusOr<RankComparison> CompareRanks(const Evidence& evidence) {
  std::optional<RankComparison> first;
  for (int index = 0; index < std::ssize(evidence.runs); ++index) {
    if (!evidence.runs[index]->succeeded()) continue;
    ASSIGN_OR_RETURN(RankComparison comparison, Comparer(evidence, index).Compare());
    if (!comparison.facts.differing.empty()) return comparison;
    if (!first) first = std::move(comparison);
  }
  return std::move(first).value_or(RankComparison());
}

}  // namespace lockstep::engine::explain
