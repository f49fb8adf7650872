#include "compiler_core/explain/failure/failure.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/explain/failure/invalid_ir.h"
#include "compiler_core/explain/failure/rejection.h"
#include "compiler_core/explain/stage/origins.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/trace/divergence.h"

namespace lockstep::engine::explain {
namespace {

// A missing status counts as bad, since a process that dies of a signal under `system` leaves none.
bool EndedBadly(const Process& process) { return process.wait_status.value_or(1) != 0; }

bool HoldsFailedCompiler(const RunTrace& trace, int process) {
  return std::ranges::any_of(trace.Family(process), [&](int member) {
    return trace.processes[member].failed() && Unit(trace, member).IsCompilation();
  });
}

bool HoldsUnfinishedCompiler(const RunTrace& trace, int process) {
  return std::ranges::any_of(trace.Family(process), [&](int member) {
    return EndedBadly(trace.processes[member]) && Unit(trace, member).IsCompilation();
  });
}

// The child that made the process fail, or kNoIndex. A script lets many children fail on purpose,
// as in `if grep ...`, so there only the last command counts.
int GuiltyChild(const RunTrace& trace, int index) {
  const Process& process = trace.processes[index];
  if (process.successor != kNoIndex) return process.successor;
  if (process.children.empty()) return kNoIndex;
  if (process.IsBuildTool() || Unit(trace, index).IsCompilation()) {
    int last = kNoIndex;
    for (const int child : process.children) {
      if (!EndedBadly(trace.processes[child])) continue;
      if (HoldsFailedCompiler(trace, child)) return child;
      last = child;
    }
    return last;
  }
  // The members of a pipeline start in any order, and the one at its end decides.
  int last = process.children.back();
  for (const int child : process.children) {
    if (trace.processes[child].failed() && std::ranges::count(PipelineTo(trace, child), last) != 0)
      last = child;
  }
  // A child with no status may have been left running or have ended unseen, so it is guilty only if
  // a compiler in it did not finish.
  const bool guilty = trace.processes[last].failed() ||
                      (EndedBadly(trace.processes[last]) && HoldsUnfinishedCompiler(trace, last));
  return guilty ? last : kNoIndex;
}

// Moves the blame to the pass at which the failed compilation parted from the same compilation in a
// run that succeeded, if it did so before it failed.
void BlameEarlierPass(const RunRecord& failed, const RunRecord& succeeded, Failure& failure) {
  const int twin = FindTwin(failed.trace, failure.process, succeeded.trace);
  if (twin == kNoIndex) return;
  const std::vector<PassTrace> bad = TracesOf(failed.trace.node(failure.process));
  const std::vector<PassTrace> good = TracesOf(succeeded.trace.node(twin));
  if (bad.empty() || good.size() < bad.size()) return;
  // Compare up to the stage where the run failed. Noise that was erased by then is not to blame.
  PassTrace cut = good[bad.size() - 1];
  std::erase_if(cut.steps, [&](const PassTrace::Step& step) {
    return step.stage >= bad.back().stage_count();
  });
  const std::optional<Divergence> divergence = LastingDivergence(bad.back(), cut);
  if (!divergence || !divergence->surfaces) return;
  failure.blame.detail = absl::StrCat("the failure comes later, in ", failure.blame.stage);
  failure.blame.stage = divergence->stage;
}

Failure FailureOf(const RunTrace& trace, int node, const std::string& directory) {
  const Unit unit(trace, node);
  Failure failure{{unit.Id(directory), unit.Tool(), StageName(trace, node)}, node};
  Blame& blame = failure.blame;
  const int status = trace.ExitedBadly(node) ? *trace.processes[node].wait_status : 0;
  if (WIFSIGNALED(status)) {
    failure.signal = WTERMSIG(status);
    blame.detail =
        absl::StrCat("killed by signal ", failure.signal, " (", strsignal(failure.signal), ")");
  } else if (status != 0) {
    blame.detail = absl::StrCat("exit status ", WEXITSTATUS(status));
  }
  const std::vector<PassTrace> traces = TracesOf(trace.node(node));
  if (!traces.empty() && !traces.back().running.empty()) {
    blame.stage = traces.back().running;
  } else if (!traces.empty() && !traces.back().steps.empty()) {
    blame.stage = absl::StrCat("after ", traces.back().NameOf(traces.back().steps.back()));
  }
  return failure;
}

std::set<int> ReadsOfFamily(const RunTrace& trace, int top) {
  std::set<int> reads;
  for (const int member : trace.Family(top))
    reads.insert(trace.processes[member].reads.begin(), trace.processes[member].reads.end());
  return reads;
}

// Whether the node is an in-process compile whose host finished another compile afterwards.
bool HostWentOn(const RunTrace& trace, int node) {
  if (trace.CompileAt(node) == nullptr) return false;
  for (int index = node; index < trace.node_count(); ++index) {
    const InProcessCompile& later = *trace.CompileAt(index);
    if (later.parent == trace.HostOf(node) && later.died_in.empty() && !later.writes.empty())
      return true;
  }
  return false;
}

// The process at or below `top` whose failure made `top` fail.
int FirstToFail(const RunTrace& trace, int top) {
  int process = top;
  for (int child = top; child != kNoIndex; child = GuiltyChild(trace, child)) {
    if (!trace.processes[child].forked) process = child;
  }
  return process;
}

}  // namespace

std::vector<Failure> FailedPrograms(const RunRecord& run, const std::string& directory) {
  const RunTrace& trace = run.trace;
  std::vector<Failure> failures;
  for (int index = 0; index < trace.node_count(); ++index) {
    const InProcessCompile* compile = trace.CompileAt(index);
    if (compile != nullptr && !compile->died_in.empty())
      failures.push_back(FailureOf(trace, index, directory));
  }
  std::optional<std::string> printed;
  for (const auto& [unit, program] : ProgramsBehindUnits(trace)) {
    if (!trace.processes[trace.Last(unit)].failed()) continue;
    if (!printed) printed = run.Printed();
    Failure& failure = failures.emplace_back(FailureOf(trace, FirstToFail(trace, unit), directory));
    failure.blame.unit = Unit(trace, program).Id(directory);
    const std::string_view name = BaseName(SourceArgument(trace.processes[unit]));
    for (const int read : ReadsOfFamily(trace, unit)) {
      if (BaseName(trace.files[read].path) != name) continue;
      const std::string code = ReadFile(run.LocationOf(trace.files[read])).value_or("");
      failure.rejected_lines = RejectedLines(*printed, name, code);
    }
  }
  return failures;
}

Failure BlameFailure(const RunRecord& run, const std::string& directory) {
  const RunTrace& trace = run.trace;
  Failure failure = FailureOf(trace, FirstToFail(trace, 0), directory);
  const int unit = Unit(trace, failure.process).root();
  const bool in_compiler = Unit(trace, unit).IsCompilation();
  // Python turns the failures of its workers and compilers into exceptions, which the tree of
  // processes does not show. So prefer the last failed program that the command did not expect.
  std::optional<Failure> last;
  for (Failure& program : FailedPrograms(run, directory)) {
    const auto test = run.reports.tests.find(program.blame.unit.test);
    const bool expected =
        test != run.reports.tests.end()
            ? test->second == TestOutcome::kPassed || test->second == TestOutcome::kSkipped
            : HostWentOn(trace, program.process);
    if (in_compiler ? Unit(trace, program.process).root() == unit : !expected)
      last = std::move(program);
  }
  if (!last) return failure;
  if (last->blame.detail.empty()) {
    last->signal = failure.signal;
    last->blame.detail = failure.blame.detail;
  }
  return *std::move(last);
}

std::optional<std::array<int, 2>> SplitBySuccess(std::span<const Run> runs) {
  for (int other = 1; other < std::ssize(runs); ++other) {
    if (runs[other]->succeeded() != runs[0]->succeeded()) return std::array{0, other};
  }
  return std::nullopt;
}

Finding FindingForSplit(const std::array<Run, 2>& runs, std::array<int, 2> witnesses,
                        const std::string& directory) {
  const int bad = runs[0]->succeeded() ? 1 : 0;
  Failure failure = BlameFailure(*runs[bad], directory);
  BlameEarlierPass(*runs[bad], *runs[1 - bad], failure);
  const std::string message = runs[bad]->Message();
  return {.blame = std::move(failure.blame),
          .witnesses = {witnesses[0], witnesses[1]},
          .message = message.empty() ? absl::StrCat("exit status ", runs[bad]->exit_code) : message,
          .rejected_lines = std::move(failure.rejected_lines)};
}

absl::StatusOr<Finding> ExplainFailure(const std::shared_ptr<const Job>& job, const RunRecord& run,
                                       Lab* lab) {
  Failure failure = BlameFailure(run, job->directory);
  Finding finding{
      .kind = failure.signal != 0 ? Finding::Kind::kCrashed : Finding::Kind::kInputRejected,
      .blame = std::move(failure.blame),
      .witnesses = {0},
      .message = run.Message(),
      .rejected_lines = std::move(failure.rejected_lines)};
  if (BlameBreakingPass(run.trace, failure.process, job->directory, finding.blame)) {
    finding.kind = Finding::Kind::kInvalidIr;
    return finding;
  }
  // An in-process compile that gave no code may have been refused by its compiler's own validation,
  // as when DaCe validates an SDFG before it generates code.
  const bool in_process = std::ranges::any_of(run.trace.compiles, [](const InProcessCompile& each) {
    return each.writes.empty() || !each.died_in.empty();
  });
  if (!in_process && !MayHaveBrokenIr(run.trace, failure.process)) return finding;
  finding.pending = lab == nullptr;
  if (finding.pending) return finding;

  ASSIGN_OR_RETURN(const bool invalid,
                   in_process ? BlameInvalidIr(job, run.conditions, *lab, finding.blame)
                              : BlameByVerifier(job, run, failure.process, *lab, finding.blame));
  if (invalid) finding.kind = Finding::Kind::kInvalidIr;
  return finding;
}

}  // namespace lockstep::engine::explain
