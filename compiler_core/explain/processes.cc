#include "compiler_core/explain/processes.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/compare/units.h"
#include "compiler_core/explain/causes.h"
#include "compiler_core/explain/diagnosis.h"
#include "compiler_core/explain/failure.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/transplant.h"
#include "compiler_core/explain/unit_job.h"

namespace lockstep {
namespace {

// Bounds the experiments for one check. Leads beyond it are reported without a cause.
constexpr int kMostInvestigations = 16;

absl::StatusOr<std::vector<Cause>> CausesOf(Lab& lab, const Subject& subject,
                                            const std::array<Run, 2>& runs,
                                            std::array<int, 2> witnesses) {
  return FindCauses(lab, subject, {runs[0]->conditions, runs[1]->conditions},
                    RepeatableConditions(lab.source(), runs, witnesses));
}

class ProcessExplainer {
 public:
  ProcessExplainer(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings)
      : evidence_(evidence),
        lab_(lab),
        directory_(evidence.job->directory),
        transplanter_(lab, *evidence.job),
        inputs_matter_(std::bind_front(&Transplanter::InputsMatter, &transplanter_)),
        findings_(findings) {}

  absl::Status Explain() && {
    for (Lead& lead : LeadsOf(evidence_, inputs_matter_)) Enqueue(std::move(lead));
    const std::optional<Lead> first = leads_.empty() ? std::nullopt : std::optional(leads_.front());
    while (!leads_.empty()) {
      const Lead lead = std::move(leads_.front());
      leads_.pop_front();
      RETURN_IF_ERROR(Investigate(lead));
      if (leads_.empty() && isolated_any_) RETURN_IF_ERROR(LookAgain(first->witnesses));
    }
    return absl::OkStatus();
  }

 private:
  void Enqueue(Lead lead) {
    if (seen_.insert(lead.key()).second) leads_.push_back(std::move(lead));
  }

  // Reruns only the lead's unit if that shows the difference, and else the whole command.
  absl::Status Investigate(const Lead& lead) {
    const Origin& origin = lead.origin;
    const size_t before = explained_;
    const bool affordable = ++investigations_ <= kMostInvestigations;
    if (affordable && origin.on_both_sides() && !needs_whole_.contains(lead.key())) {
      if (const auto unit =
              IsolateUnit(*evidence_.job, origin.runs, {origin.author(0), origin.author(1)})) {
        std::vector<std::string> watched = unit->written;
        std::erase_if(watched, [&](const std::string& path) { return !Carries(origin, path); });
        if (!watched.empty())
          RETURN_IF_ERROR(Investigate(lead, unit->AsSubject(0, directory_, watched)));
        if (explained_ != before && findings_.back().cause) explained_alone_.insert(lead.key());
        isolated_any_ = isolated_any_ || explained_ != before;
      }
    }
    if (affordable && explained_ == before)
      RETURN_IF_ERROR(Investigate(lead, WholeSubject(evidence_).Only(origin.outputs)));
    if (explained_ != before || covered_.contains(lead.key())) return absl::OkStatus();

    ASSIGN_OR_RETURN(Finding finding,
                     Unexplained(evidence_, lead,
                                 affordable ? "no rerun showed it again"
                                            : "there were too many differences to examine each"));
    finding.pending = !affordable;
    Merge(std::move(finding), findings_);
    return absl::OkStatus();
  }

  // Whether the file differs, and is an output or is read on the way to one.
  bool Carries(const Origin& origin, const std::string& path) const {
    const RunRecord& run = *origin.runs[0];
    const auto other = origin.runs[1]->files.find(path);
    if (other == origin.runs[1]->files.end() || other->second.SameAs(run.files.at(path)))
      return false;
    if (origin.outputs.contains(ShownPath(run.trace, path, directory_))) return true;
    const int version = OutputAt(run, path).version;
    return std::ranges::any_of(run.trace.processes, [&](const Process& process) {
      return std::ranges::find(process.reads, version) != process.reads.end();
    });
  }

  absl::Status Investigate(const Lead& lead, const Subject& subject) {
    const bool whole = subject.job == evidence_.job;
    ASSIGN_OR_RETURN(const std::vector<Cause> causes,
                     CausesOf(lab_, subject, lead.origin.runs, lead.witnesses));
    std::set<std::string> alike;
    for (const Cause& cause : causes) {
      if (cause.runs[0]->succeeded() != cause.runs[1]->succeeded()) continue;
      std::vector<Lead> shown =
          LeadsOf(subject, cause.runs, directory_, whole ? inputs_matter_ : nullptr);
      std::ranges::stable_partition(shown,
                                    [&](const Lead& each) { return each.key() == lead.key(); });
      for (size_t i = 0; i < shown.size(); ++i) {
        // Leads that resemble an earlier one are its other units, further down.
        const auto earlier = std::span(shown).first(i);
        if (std::ranges::any_of(earlier,
                                [&](const Lead& each) { return each.Resembles(shown[i]); }))
          continue;
        ASSIGN_OR_RETURN(Finding finding, Diagnose(lab_, subject, cause, shown[i].origin,
                                                   lead.witnesses, directory_));
        if (!whole) finding.outputs = lead.origin.outputs;
        ASSIGN_OR_RETURN(const std::vector<Lead> others, whole ? shown : SharersOf(lead, cause));
        for (const Lead& other : others) {
          if (!other.Resembles(shown[i])) continue;
          if (other.key() != shown[i].key()) finding.other_units.push_back(other.blame.unit);
          finding.outputs.insert(other.origin.outputs.begin(), other.origin.outputs.end());
          alike.insert(other.key());
        }
        Merge(std::move(finding), findings_);
        if (shown[i].Resembles(lead) || shown[i].key() == lead.key() || !whole) ++explained_;
      }
      if (cause.dimension) pinned_.insert(*cause.dimension);
    }
    covered_.insert(alike.begin(), alike.end());
    // A unit that shares these causes and has one of its own turns up when looking again.
    std::erase_if(leads_, [&](const Lead& other) { return alike.contains(other.key()) && !whole; });
    for (const std::string& key : alike) {
      if (!whole && key != lead.key()) seen_.erase(key);
    }
    return absl::OkStatus();
  }

  // One bug can hit many units. A run of the whole command with the cause alone changed shows
  // which.
  absl::StatusOr<std::vector<Lead>> SharersOf(const Lead& lead, const Cause& cause) {
    if (!cause.dimension ||
        std::ranges::none_of(leads_, [&](const Lead& other) { return other.Resembles(lead); })) {
      return std::vector<Lead>();
    }
    const Conditions base = lab_.source().Controlled(lead.witnesses[0]);
    const Dimension dimension = *cause.dimension;
    const Conditions both[] = {base.With(dimension, cause.runs[0]->conditions[dimension]),
                               base.With(dimension, cause.runs[1]->conditions[dimension])};
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab_.Try(evidence_.job, both,
                              absl::StrCat("find all units that follow ", NameOf(dimension))));
    return LeadsOf(WholeSubject(evidence_), {runs[0], runs[1]}, directory_);
  }

  // Pins the causes found so far, which uncovers the defects that lay downstream of them.
  absl::Status LookAgain(std::array<int, 2> witnesses) {
    const Conditions base = lab_.source().Controlled(witnesses[0]);
    Conditions other = lab_.source().Controlled(witnesses[1]);
    for (const Dimension dimension : pinned_) other[dimension] = base[dimension];
    // The order of processes decides their ids, so it is looked at apart.
    const Conditions trials[] = {base, other.With(Dimension::kThreads, base[Dimension::kThreads]),
                                 base.With(Dimension::kThreads, other[Dimension::kThreads])};
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab_.Try(evidence_.job, trials, "pin the causes found and look again"));
    for (const int i : {1, 2}) {
      for (Lead& lead :
           LeadsOf(WholeSubject(evidence_), {runs[0], runs[i]}, directory_, inputs_matter_)) {
        lead.witnesses = witnesses;
        // It still differs, so a cause reaches it through its inputs, such as their permissions.
        if (i == 1 && explained_alone_.contains(lead.key()) &&
            needs_whole_.insert(lead.key()).second)
          seen_.erase(lead.key());
        if (i == 1 || !covered_.contains(lead.key())) Enqueue(std::move(lead));
      }
    }
    return absl::OkStatus();
  }

  const Evidence& evidence_;
  Lab& lab_;
  const std::string& directory_;
  Transplanter transplanter_;
  const InputsMatter inputs_matter_;
  std::vector<Finding>& findings_;

  std::deque<Lead> leads_;
  // Keys of the leads that were queued, and of those that some finding lists.
  std::set<std::string> seen_;
  std::set<std::string> covered_;

  // Of those that were explained by their unit alone, and of those for which that was not enough.
  std::set<std::string> explained_alone_;
  std::set<std::string> needs_whole_;
  Dimensions pinned_;
  int investigations_ = 0;
  size_t explained_ = 0;
  bool isolated_any_ = false;
};

}  // namespace

absl::Status ExplainProcesses(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings) {
  return ProcessExplainer(evidence, lab, findings).Explain();
}

absl::Status ExplainSplit(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings) {
  const std::optional<std::array<int, 2>> witnesses = SplitBySuccess(evidence.runs);
  if (!witnesses) return absl::OkStatus();
  const std::string& directory = evidence.job->directory;
  const std::array runs = {evidence.runs[witnesses->front()], evidence.runs[witnesses->back()]};
  const Subject subject = WholeSubject(evidence).Only({});
  ASSIGN_OR_RETURN(const std::vector<Cause> causes, CausesOf(lab, subject, runs, *witnesses));
  for (const Cause& cause : causes) {
    ASSIGN_OR_RETURN(Finding finding, DiagnoseFailure(lab, subject, cause, *witnesses, directory));
    Merge(std::move(finding), findings);
  }
  if (causes.empty()) {
    findings.push_back(FindingForSplit(runs, *witnesses, directory));
    findings.back().evidence = "no rerun showed it again";
  }
  return absl::OkStatus();
}

}  // namespace lockstep
