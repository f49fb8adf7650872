#include "compiler_core/explain/diagnosis.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/compare/units.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/stage_blame.h"
#include "compiler_core/probes/registry.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep {
namespace {

// What a difference that no dimension accounts for may come from.
std::string Hint(const Origin& origin, const ConditionSource& source) {
  const RunTrace& trace = origin.runs[origin.side()]->trace;
  if (!source.left.empty())
    return absl::StrCat("; ", NameOf(*source.left.begin()), " was not held");
  if (origin.traced() && trace.processes[origin.author(origin.side())].threaded) {
    return "; the process runs threads, which may race";
  }
  if (!trace.unseen_programs.empty()) {
    return absl::StrCat("; ", BaseName(*trace.unseen_programs.begin()),
                        " is beyond Lockstep's control");
  }
  return "; look for a measured duration, an inode number, or state outside the run";
}

}  // namespace

absl::StatusOr<Diagnosis> Diagnose(Lab& lab, const Subject& subject, const Cause& cause,
                                   const Origin& origin, std::array<int, 2> witnesses,
                                   const std::string& directory) {
  const Subject reached = subject.Only(origin.outputs);
  const RunTrace& trace = origin.runs[origin.side()]->trace;
  GuiltySites guilty;
  Cure cure{cause.dimension ? AdviceFor(*cause.dimension) : ""};
  if (cause.dimension && origin.traced()) {
    const Step step = StepOf(trace, origin.author(origin.side()));
    if (std::ranges::any_of(AllProbes(),
                            [&](const Probe* probe) { return probe->HasSites(step); })) {
      // Only what the origin itself wrote, or another program's lines would be blamed too.
      const Subject own = step.process().compiled ? OutputsOfProgram(subject.job, step) : reached;
      ASSIGN_OR_RETURN(guilty, FindSites(lab, own, cause));
    }
    ASSIGN_OR_RETURN(cure, FindCure(lab, reached, cause, step));
  }

  ASSIGN_OR_RETURN(Blame blame,
                   guilty.sites.empty()
                       ? BlamePassByExperiment(lab, subject.job, origin, cause.dimension, directory)
                       : BlamePassBetween(lab, guilty.requests, origin, directory));
  Finding finding = FindingFor(subject, origin, std::move(blame), witnesses);
  finding.cause = cause.dimension;
  finding.evidence = cause.dimension ? cause.evidence : cause.evidence + Hint(origin, lab.source());
  finding.cure = std::move(cure);
  for (const std::string& site : guilty.sites) {
    finding.sites.push_back(ShownPath(
        trace, ReplacePath(site, cause.runs[0]->trace.shown_tree, trace.tree), directory));
  }
  return Diagnosis{std::move(finding), std::move(guilty)};
}

}  // namespace lockstep
