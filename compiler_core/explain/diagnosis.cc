#include "compiler_core/explain/diagnosis.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/binary/arrays.h"
#include "compiler_core/compare/units.h"
#include "compiler_core/explain/failure.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/sites.h"
#include "compiler_core/explain/stage_blame.h"
#include "compiler_core/probes/registry.h"

namespace lockstep {
namespace {

// What a difference that no dimension accounts for may come from.
std::string Hint(const Origin& origin, const ConditionSource& source) {
  const RunTrace& trace = origin.runs[origin.side()]->trace;
  if (!source.left.empty())
    return absl::StrCat("; ", NameOf(*source.left.begin()), " was not held");
  if (origin.traced() && IsArrayName(trace.files[origin.files[origin.side()]].path))
    return "; look for a floating-point atomic, or another sum whose order is not fixed";
  if (origin.traced() && trace.processes[origin.author(origin.side())].threaded) {
    return "; the process runs threads, which may race";
  }
  if (!trace.unseen_programs.empty()) {
    return absl::StrCat("; ", BaseName(*trace.unseen_programs.begin()),
                        " is beyond Lockstep's control");
  }
  return "; look for a measured duration, an inode number, or state outside the run";
}

absl::Status AddSitesAndCure(Lab& lab, const Subject& subject, const Cause& cause, const Step& step,
                             const std::string& directory, Finding& finding) {
  if (std::ranges::any_of(AllProbes(), [&](const Probe* probe) { return probe->HasSites(step); })) {
    ASSIGN_OR_RETURN(finding.sites, SitesOfCause(lab, subject, cause, directory));
  }
  ASSIGN_OR_RETURN(finding.cure, FindCure(lab, subject, cause, step));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Finding> Diagnose(Lab& lab, const Subject& subject, const Cause& cause,
                                 const Origin& origin, std::array<int, 2> witnesses,
                                 const std::string& directory) {
  ASSIGN_OR_RETURN(Blame blame,
                   BlamePassByExperiment(lab, subject.job, origin, cause.dimension, directory));
  Finding finding = FindingFor(origin, std::move(blame), witnesses);
  finding.cause = cause.dimension;
  finding.evidence = cause.dimension ? cause.evidence : cause.evidence + Hint(origin, lab.source());
  if (cause.dimension) finding.cure.text = AdviceFor(*cause.dimension);
  if (cause.dimension && origin.traced()) {
    const Step step = StepOf(origin.runs[origin.side()]->trace, origin.author(origin.side()));
    RETURN_IF_ERROR(
        AddSitesAndCure(lab, subject.Only(origin.outputs), cause, step, directory, finding));
  }
  return finding;
}

absl::StatusOr<Finding> DiagnoseFailure(Lab& lab, const Subject& subject, const Cause& cause,
                                        std::array<int, 2> witnesses,
                                        const std::string& directory) {
  Finding finding = FindingForSplit(cause.runs, witnesses, directory);
  finding.cause = cause.dimension;
  finding.evidence = cause.evidence;
  if (cause.dimension) {
    const RunRecord& failed = *cause.runs[cause.runs[0]->succeeded() ? 1 : 0];
    const Step step = StepOf(failed.trace, BlameFailure(failed, directory).process);
    RETURN_IF_ERROR(AddSitesAndCure(lab, subject, cause, step, directory, finding));
  }
  return finding;
}

}  // namespace lockstep
