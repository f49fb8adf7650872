#include "compiler_core/explain/failure.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "compiler_core/compare/units.h"
#include "compiler_core/probes/command/probe.h"
#include "compiler_core/trace/divergence.h"

namespace lockstep {
namespace {

// A process that dies of a signal under `system` leaves no status.
bool EndedBadly(const Process& process) { return process.wait_status.value_or(1) != 0; }

bool HoldsFailedCompiler(const RunTrace& trace, int process) {
  return std::ranges::any_of(trace.Family(process), [&](int member) {
    return trace.processes[member].failed() && IsCompilation(StepOf(trace, member));
  });
}

// The child that made `process` fail. Scripts let many fail on purpose, as in `if grep ...`.
int GuiltyChild(const RunTrace& trace, int index) {
  const Process& process = trace.processes[index];
  if (process.successor != kNoIndex) return process.successor;
  if (process.children.empty()) return kNoIndex;
  if (IsBuildTool(process) || IsCompilation(StepOf(trace, index))) {
    int last = kNoIndex;
    for (const int child : process.children) {
      if (!EndedBadly(trace.processes[child])) continue;
      if (HoldsFailedCompiler(trace, child)) return child;
      last = child;
    }
    return last;
  }
  const int last = process.children.back();
  return EndedBadly(trace.processes[last]) ? last : kNoIndex;
}

std::vector<PassTrace> TracesOf(const Process& process) {
  return ReadPassTraces(process).value_or(std::vector<PassTrace>());
}

}  // namespace

Failure BlameFailure(const RunRecord& run, const std::string& directory) {
  const RunTrace& trace = run.trace;
  Failure failure;
  for (int child = 0; child != kNoIndex; child = GuiltyChild(trace, child)) {
    if (!trace.processes[child].forked) failure.process = child;
  }
  const Step step = StepOf(trace, failure.process);
  Blame& blame = failure.blame = {UnitName(step, directory), ToolName(step), StageName(step)};
  const int status = step.process().wait_status.value_or(0);
  if (WIFSIGNALED(status)) {
    failure.signal = WTERMSIG(status);
    blame.detail =
        absl::StrCat("killed by signal ", failure.signal, " (", strsignal(failure.signal), ")");
  } else if (status != 0) {
    blame.detail = absl::StrCat("exit status ", WEXITSTATUS(status));
  }
  for (const Process& program : trace.processes) {
    if (!program.compiled || program.parent != failure.process) continue;
    for (const PassTrace& passes : TracesOf(program)) {
      if (passes.running.empty()) continue;
      blame.unit = program.compiled->name;
      blame.stage = passes.running;
    }
  }
  const std::vector<PassTrace> traces = TracesOf(step.process());
  if (!traces.empty() && !traces.back().running.empty()) {
    blame.stage = traces.back().running;
  } else if (!traces.empty() && !traces.back().steps.empty()) {
    blame.stage = absl::StrCat("after ", traces.back().NameOf(traces.back().steps.back()));
  }
  return failure;
}

void BlameEarlierPass(const RunRecord& failed, const RunRecord& succeeded, Failure& failure) {
  const int twin = FindTwin(failed, failure.process, succeeded);
  if (twin == kNoIndex) return;
  const std::vector<PassTrace> bad = TracesOf(failed.trace.processes[failure.process]);
  const std::vector<PassTrace> good = TracesOf(succeeded.trace.processes[twin]);
  if (bad.empty() || good.size() < bad.size()) return;
  // As far as the failed run got, since noise that was erased by then is not to blame.
  PassTrace cut = good[bad.size() - 1];
  std::erase_if(cut.steps, [&](const PassTrace::Step& step) {
    return step.stage >= bad.back().stage_count();
  });
  const std::optional<Divergence> divergence = LastingDivergence(bad.back(), cut);
  if (!divergence || !divergence->surfaces) return;
  failure.blame.detail = absl::StrCat("the failure comes later, in ", failure.blame.stage);
  failure.blame.stage = divergence->stage;
}

}  // namespace lockstep
