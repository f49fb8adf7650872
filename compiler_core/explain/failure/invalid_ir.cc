#include "compiler_core/explain/failure/invalid_ir.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/explain/stage/origins.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::explain {
namespace {

struct Breakage {
  Blame blame;
  std::string function;
};

// The node that failed and all nodes that its input went through, in the order of the trace.
std::set<int> Suspects(const RunTrace& trace, int failed) {
  std::set<int> suspects;
  for (std::vector<int> open = {failed}; !open.empty();) {
    const int node = open.back();
    open.pop_back();
    if (node == kNoIndex || !suspects.insert(node).second) continue;
    for (const int read : trace.node(node).reads) open.push_back(trace.AuthorOf(read));
    std::ranges::copy(PipelineTo(trace, node), std::back_inserter(open));
  }
  return suspects;
}

std::optional<Breakage> BreakageIn(const RunTrace& trace, int node, const std::string& directory) {
  for (PassTrace& passes : TracesOf(trace.node(node))) {
    const auto broken = passes.outputs.lower_bound(wire::kBrokenBy);
    if (broken == passes.outputs.end() || !broken->first.starts_with(wire::kBrokenBy)) continue;
    const Unit unit(trace, node);
    const std::string& complaint = passes.outputs[wire::kComplaint];
    return Breakage{
        {.unit = unit.Id(directory),
         .tool = unit.Tool(),
         .stage = broken->first.substr(strlen(wire::kBrokenBy)),
         .detail = absl::StrCat("it left invalid IR: ",
                                complaint.empty() ? "the verifier refuses it" : complaint),
         .before = {broken->second},
         .is_ir = true},
        passes.outputs[wire::kBrokenNear]};
  }
  return std::nullopt;
}

// Reruns a job with the verifiers of LLVM's tools on.
struct Verifier {
  struct Result {
    std::optional<Breakage> breakage;
    // The function, if a compile died in the code generator.
    std::string died_in_codegen;
  };

  absl::StatusOr<Result> Try(const Directives& directives) const {
    const Trial trial{{.job = job, .conditions = conditions, .directives = directives}};
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab.Try({&trial, 1}, "verify the IR after each pass"));
    const RunTrace& trace = runs[0]->trace;
    Result result;
    for (int node = 0; node < trace.node_count() && !result.breakage; ++node) {
      if (!units.contains(Unit(trace, node).Id(job->directory))) continue;
      result.breakage = BreakageIn(trace, node, job->directory);
      for (PassTrace& passes : TracesOf(trace.node(node))) {
        if (result.died_in_codegen.empty())
          result.died_in_codegen = passes.outputs[wire::kDiedInCodegen];
      }
    }
    return result;
  }

  absl::StatusOr<Blame> WithInput(const Breakage& found) const {
    Blame blame = found.blame;
    // Capture just the broken function. If that is gone before the pass, capture the whole module.
    for (const std::string& function : {found.function, std::string()}) {
      ASSIGN_OR_RETURN(const Result captured, Try({.capture = function, .verify = ""}));
      if (captured.breakage && captured.breakage->blame.stage == blame.stage)
        blame.before = captured.breakage->blame.before;
      if (!blame.before[0].empty()) break;
    }
    return blame;
  }

  absl::StatusOr<std::optional<Blame>> FindBreakingPass() const {
    ASSIGN_OR_RETURN(const Result first, Try({.verify = ""}));
    if (first.breakage) return WithInput(*first.breakage);
    if (first.died_in_codegen.empty()) return std::nullopt;
    // The machine verifier comes second, since it may stop the compile at another function.
    for (const bool machine : {false, true}) {
      const Directives directives{.verify = first.died_in_codegen, .verify_machine = machine};
      ASSIGN_OR_RETURN(const Result result, Try(directives));
      if (result.breakage) return result.breakage->blame;
    }
    return std::nullopt;
  }

  std::shared_ptr<const Job> job;
  Conditions conditions;
  Lab& lab;
  // Other compiles of the job may break their IR and get away with it.
  std::set<UnitId> units;
};

// Takes the IR that went into the blamed stage from a run that captured it.
void KeepInputOfStage(const RunTrace& trace, Blame& blame) {
  for (const InProcessCompile& compile : trace.compiles) {
    if (compile.program.name != blame.unit.name ||
        (compile.died_in.empty() && !compile.writes.empty()))
      continue;
    for (const PassTrace& passes : TracesOf(compile)) {
      std::string latest;
      for (const auto& [step, text] : passes.texts) {
        if (passes.NameOf(passes.steps[step]) == blame.stage) blame.before[0] = latest;
        latest = text;
      }
      if (passes.running == blame.stage) blame.before[0] = latest;
    }
  }
  blame.is_ir = !blame.before[0].empty();
}

}  // namespace

std::vector<PassTrace> TracesOf(const Node& node) {
  return ReadPassTraces(node).value_or(std::vector<PassTrace>());
}

bool BlameBreakingPass(const RunTrace& trace, int failed, const std::string& directory,
                       Blame& blame) {
  for (const int suspect : Suspects(trace, failed)) {
    if (std::optional<Breakage> breakage = BreakageIn(trace, suspect, directory)) {
      blame = std::move(breakage->blame);
      return true;
    }
  }
  return false;
}

bool MayHaveBrokenIr(const RunTrace& trace, int failed) {
  return std::ranges::any_of(Suspects(trace, failed), [&](int suspect) {
    return std::ranges::any_of(TracesOf(trace.node(suspect)), [](const PassTrace& passes) {
      // A compilation that was too costly to trace has no steps and no running stage.
      return !passes.steps.empty() || passes.running.empty();
    });
  });
}

absl::StatusOr<bool> BlameByVerifier(const std::shared_ptr<const Job>& job, const RunRecord& run,
                                     int failed, Lab& lab, Blame& blame) {
  Verifier verifier{job, run.conditions, lab};
  for (const int suspect : Suspects(run.trace, failed))
    verifier.units.insert(Unit(run.trace, suspect).Id(job->directory));
  ASSIGN_OR_RETURN(const std::optional<Blame> found, verifier.FindBreakingPass());
  if (!found) return false;
  const std::string died_in = blame.stage;
  blame = *found;
  if (died_in != blame.stage) blame.failed_later_in = died_in;
  return true;
}

absl::StatusOr<bool> BlameInvalidIr(const std::shared_ptr<const Job>& job,
                                    const Conditions& conditions, Lab& lab, Blame& blame) {
  UnitId& unit = blame.unit;
  const Trial trial[] = {{{.job = unit.test.empty() ? job : JobOfTests(*job, {&unit.test, 1}),
                           .conditions = conditions,
                           .directives = {.full_trace = true, .capture = "", .validate = true}}}};
  ASSIGN_OR_RETURN(const std::vector<Run> validated,
                   lab.Try(trial, "validate the IR after each stage"));
  bool invalid = false;
  for (const Reports::InvalidIr& each : validated[0]->reports.invalid) {
    if (unit.is_in_process() && each.unit != unit.name) continue;
    invalid = true;
    unit.name = each.unit;
    blame.stage = each.stage;
    blame.detail = absl::StrCat("it left invalid IR: ", each.fault);
  }
  KeepInputOfStage(validated[0]->trace, blame);
  return invalid;
}

}  // namespace lockstep::engine::explain
