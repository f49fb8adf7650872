#include "compiler_core/explain/rank_pair.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/rank_numbers.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/trace/divergence.h"

namespace lockstep::engine::explain {
namespace {

// One rank's trace of a program.
class Side {
 public:
  Side(int rank, PassTrace trace) : rank_(rank), trace_(std::move(trace)) {
    // Only a stage that changed the IR has a text of its own.
    std::map<uint64_t, size_t> by_digest;
    for (const auto& [step, text] : trace_.texts) by_digest.emplace(trace_.steps[step].exact, step);
    for (const PassTrace::Step& step : trace_.steps) {
      const auto found = by_digest.find(step.exact);
      text_steps_.push_back(found != by_digest.end() ? std::optional(found->second) : std::nullopt);
    }
  }

  // Empty if the IR was not captured.
  RankText TextAt(std::optional<size_t> step) const {
    if (step) step = text_steps_[*step];
    return {step ? std::string_view(trace_.texts.at(*step)) : "", rank_};
  }
  const PassTrace& trace() const { return trace_; }

 private:
  int rank_;
  PassTrace trace_;
  std::vector<std::optional<size_t>> text_steps_;
};

// The second trace, with the first one's digest wherever only the ranks' numbers differ.
struct Excused {
  PassTrace trace;
  // The position of the first such stage.
  std::optional<size_t> since;
  // Whether some of those numbers are constants in the code, and for each side if one is 0 or 1.
  bool has_constants = false;
  std::array<bool, 2> foldable = {};
};

Excused ExcuseOwnNumbers(const Side& first, const Side& second) {
  std::multimap<std::pair<std::string, std::string>, size_t> unpaired;
  for (size_t i = 0; i < first.trace().steps.size(); ++i) {
    const PassTrace::Step& step = first.trace().steps[i];
    unpaired.insert({{first.trace().NameOf(step), first.trace().SubjectOf(step)}, i});
  }
  Excused excused{second.trace()};
  bool in_step = true;
  for (size_t i = 0; i < excused.trace.steps.size(); ++i) {
    PassTrace::Step& step = excused.trace.steps[i];
    const auto [twin, end] =
        unpaired.equal_range({excused.trace.NameOf(step), excused.trace.SubjectOf(step)});
    if (twin == end) continue;
    const PassTrace::Step& other = first.trace().steps[twin->second];
    const RankText theirs = first.TextAt(twin->second);
    unpaired.erase(twin);
    if (step.exact == other.exact) {
      in_step = true;
      continue;
    }
    const WordDifferences words = CompareWords(theirs, second.TextAt(i));
    const bool has_numbers = words.devices || words.constants;
    const bool follows = in_step && (has_numbers || excused.since);
    in_step = !words.others && (!words.binaries || excused.has_constants || words.constants) &&
              (follows || (has_numbers && !words.digests && !words.binaries));
    if (!in_step) continue;
    excused.has_constants |= words.constants;
    for (int side = 0; side < 2; ++side) excused.foldable[side] |= words.foldable[side];
    step.exact = other.exact;
    step.shape = other.shape;
    excused.since = excused.since.value_or(step.stage);
  }
  return excused;
}

// The first results of one label that differ, code before keys. Null for one that a node lacks.
std::optional<std::array<const FileVersion*, 2>> FirstDifference(const OutputRules& rules,
                                                                 const RunTrace& trace,
                                                                 std::array<int, 2> nodes) {
  std::vector<std::array<const FileVersion*, 2>> pairs;
  std::map<std::string, size_t> by_label;
  for (int side = 0; side < 2; ++side) {
    for (const int index : trace.node(nodes[side]).writes) {
      const FileVersion& file = trace.files[index];
      if (rules.IsIgnored(file.label, trace)) continue;
      const size_t place = by_label.emplace(file.label, pairs.size()).first->second;
      pairs.resize(by_label.size());
      pairs[place][side] = &file;
    }
  }
  std::ranges::stable_partition(
      pairs, [](const auto& pair) { return !(pair[0] != nullptr ? pair[0] : pair[1])->is_key(); });
  for (const auto& pair : pairs) {
    const auto [first, second] = pair;
    if (first == nullptr || second == nullptr ||
        !(first->digest->SameBytes(*second->digest) || first->IsSameWhenStripped(*second)))
      return pair;
  }
  return std::nullopt;
}

void BlameStage(const std::array<Side, 2>& sides, const Divergence& divergence, Blame& blame) {
  blame.stage = divergence.stage;
  blame.is_ir = true;
  for (int side = 0; side < 2; ++side) {
    blame.before[side] = sides[side].TextAt(divergence.before[side]).text;
    blame.after[side] = sides[side].TextAt(divergence.after[side]).text;
  }
}

bool MayBeFolded(const Excused& excused, const Blame& blame) {
  const std::array lines = {std::ranges::count(blame.after[0], '\n'),
                            std::ranges::count(blame.after[1], '\n')};
  const int shorter = lines[0] < lines[1] ? 0 : 1;
  return lines[0] != lines[1] && lines[shorter] != 0 && excused.foldable[shorter];
}

// Whether the side that has lost operations ends with the other's code, but for some operations.
bool FoldingExplainsAll(const std::array<Side, 2>& sides) {
  const std::string_view first = sides[0].TextAt(sides[0].trace().steps.size() - 1).text;
  const std::string_view second = sides[1].TextAt(sides[1].trace().steps.size() - 1).text;
  return first.size() != second.size() && !first.empty() && !second.empty() &&
         (OnlyLacksOperations(first, second) || OnlyLacksOperations(second, first));
}

const char* InWords(Rearrangement rearrangement) {
  if (rearrangement == Rearrangement::kOrder) return "the order of operations differs";
  return rearrangement == Rearrangement::kOperands ? "operands, sizes or constants differ"
                                                   : "the operations differ";
}

// Sets the kind and the blame of a finding whose code differs.
void Locate(const std::array<Side, 2>& sides, Finding& finding) {
  const std::optional<Divergence> any = LastingDivergence(sides[0].trace(), sides[1].trace());
  if (!any) return;
  Blame& blame = finding.blame;
  const Excused excused = ExcuseOwnNumbers(sides[0], sides[1]);
  std::string folding;
  if (const std::optional<Divergence> more = LastingDivergence(sides[0].trace(), excused.trace)) {
    BlameStage(sides, *more, blame);
    blame.remark = InWords(CompareOperations(blame.after[0], blame.after[1]));
    if (!excused.since || *excused.since > more->position) return;
    if (!MayBeFolded(excused, blame)) {
      absl::StrAppend(&blame.remark,
                      "; earlier stages differ only in the rank's own number or device");
      return;
    }
    finding.leaves_unjudged = !FoldingExplainsAll(sides);
    folding = absl::StrCat(", until ", more->stage,
                           " removes operations for one rank, as it does for x + 0 or x * 1");
  }
  finding.kind = Finding::Kind::kRankSpecific;
  BlameStage(sides, *any, blame);
  blame.remark = "only the rank's own number or device differs" + folding;
}

}  // namespace

absl::StatusOr<std::optional<Finding>> CompareRankPair(const Evidence& evidence,
                                                       const RunRecord& run,
                                                       std::array<int, 2> nodes) {
  const RunTrace& trace = run.trace;
  const auto files = FirstDifference(evidence.rules, trace, nodes);
  if (!files) return std::nullopt;
  const FileVersion& file = *(files->front() != nullptr ? files->front() : files->back());
  const Unit unit(trace, nodes[1]);
  Finding finding{.kind = Finding::Kind::kRanksDiffer,
                  .blame = {unit.Id(evidence.job->directory), unit.Tool(), file.stage},
                  .autotuned = file.kind == FileVersion::Kind::kAutotunerChoice,
                  .shown_output = file.label,
                  .machine_code = CompareInstructions(trace, nodes[0], trace, nodes[1])};
  std::vector<Side> sides;
  for (int side = 0; side < 2; ++side) {
    const InProcessCompile& compile = *trace.CompileAt(nodes[side]);
    const int rank = compile.rank.value_or(0);
    finding.sides[side] = absl::StrCat("rank ", rank);
    if (const FileVersion* own = (*files)[side])
      finding.shown_files[side] = run.files.at(own->path);
    if (file.is_key()) continue;
    ASSIGN_OR_RETURN(std::vector<PassTrace> traces, ReadPassTraces(compile));
    sides.emplace_back(rank, std::move(traces.at(0)));
  }
  if (file.is_key()) {
    finding.kind = Finding::Kind::kRankSpecific;
    finding.blame.stage = file.label;
    finding.blame.remark = "the code is the same, but the ranks cannot share a cache";
  } else if (!finding.autotuned) {
    Locate({std::move(sides[0]), std::move(sides[1])}, finding);
  }
  return finding;
}

}  // namespace lockstep::engine::explain
