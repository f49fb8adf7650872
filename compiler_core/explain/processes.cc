// Explains the differences of a command with a worklist of leads, the most important first.
//
// A build may have thousands of leads and few defects, and one defect may hide another downstream
// of it. An investigation takes tens of runs, so there are at most kMostInvestigations.
//
// 1. Investigate the first lead. Search for its causes by rerunning its unit alone, or the whole
//    command if the unit alone does not show the difference. Each cause gives two runs, and each
//    origin of the difference between those is diagnosed and becomes a finding.
// 2. Share. Where other leads resemble the explained one, a few runs of the whole command show
//    which of them have the same defect (sharers.h). The finding lists those too, and they are
//    "covered".
// 3. Take the covered leads out of the queue, if the unit ran alone or the queue is crowded. Those
//    of a whole command are postponed, and get any investigations that are left at the end.
// 4. Look again. If some lead was not investigated on the whole command, rerun that with all causes
//    found so far held still. What still differs was hidden behind another defect, or is a covered
//    lead with a further cause, and joins the queue.
//
// Invariant: each lead that was ever queued is still queued or accounted for by a finding, if only
// by one without a cause. The loop ends because only an investigation within the limit can lead to
// a further look, and nothing else adds to the queue.

#include "compiler_core/explain/processes.h"

#include <algorithm>
#include <deque>
#include <map>

#include "base/status_macros.h"
#include "compiler_core/explain/cause/causes.h"
#include "compiler_core/explain/diagnosis.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/sharers.h"
#include "compiler_core/explain/stage/transplant.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"

namespace lockstep::engine::explain {
namespace {

// Bounds the experiments for one check. Leads beyond it are reported without a cause.
constexpr size_t kMostInvestigations = 16;

absl::StatusOr<std::vector<Cause>> CausesOf(Lab& lab, const WatchedJob& watched,
                                            const std::array<Run, 2>& runs,
                                            std::array<int, 2> witnesses,
                                            const SearchHints& hints = {}) {
  return FindCauses(lab, watched, {runs[0]->conditions, runs[1]->conditions},
                    RepeatableConditions(lab.source(), runs, witnesses), hints);
}

// The likeliest cause of a difference, judging by what differs.
std::optional<Dimension> GuessCause(const Origin& origin) {
  if (!origin.on_both_sides()) return std::nullopt;
  const RunRecord& run = *origin.runs[0];
  const FileVersion& first = run.trace.files[origin.files[0]];
  const FileVersion& second = origin.runs[1]->trace.files[origin.files[1]];
  if (std::ranges::count(run.races, first.path, &Race::path) != 0) return Dimension::kThreads;
  if (!first.digest || !second.digest) return std::nullopt;
  // The files differ in temporary names alone.
  if (first.digest->masked == second.digest->masked) return Dimension::kProcessId;
  if (HasSites(StepOf(run.trace, origin.author(0)))) return Dimension::kHashSeed;
  return run.trace.node(origin.author(0)).stage_files.empty() ? Dimension::kTime : Dimension::kHeap;
}

// The name of the origin's program, if that may have written uninitialised memory. A compiler whose
// passes are traced is left out: scrubbing it takes long, and its trace says more.
std::string RawWriterOf(const Origin& origin) {
  if (!origin.on_both_sides()) return "";
  const RunTrace& trace = origin.runs[0]->trace;
  const int author = origin.author(0);
  if (!trace.node(author).stage_files.empty() || HasSites(StepOf(trace, author))) return "";
  return std::string(trace.ProcessOf(author).name());
}

// Returns `watched` with a cache of each run's outputs. The runs have to outlive the result.
WatchedJob Cached(const WatchedJob& watched) {
  return {watched.job,
          [select = watched.outputs,
           known = std::make_shared<std::map<const RunRecord*, Outputs>>()](const RunRecord& run) {
            const auto [entry, is_new] = known->try_emplace(&run);
            if (is_new) entry->second = select(run);
            return entry->second;
          }};
}

// The names of the outputs that two or more of the runs have.
std::set<std::string> RecurringNames(const WatchedJob& whole, std::span<const Run> runs) {
  std::set<std::string> seen;
  std::set<std::string> recurring;
  for (const Run& run : runs) {
    for (const auto& [name, output] : whole.outputs(*run)) {
      if (run->succeeded() && !seen.insert(name).second) recurring.insert(name);
    }
  }
  return recurring;
}

class ProcessExplainer {
 public:
  ProcessExplainer(const Evidence& evidence, Lab& lab, std::vector<Finding>& findings)
      : evidence_(evidence),
        lab_(lab),
        directory_(evidence.job->directory),
        whole_(Cached(WholeCommand(evidence))),
        recurring_(RecurringNames(whole_, evidence.runs)),
        transplanter_(lab, *evidence.job),
        inputs_matter_(std::bind_front(&Transplanter::InputsMatter, &transplanter_)),
        findings_(findings) {}

  absl::Status Explain() && {
    for (Lead& lead : LeadsOf(evidence_, inputs_matter_)) Enqueue(std::move(lead));
    if (leads_.empty()) return absl::OkStatus();
    const std::array<int, 2> witnesses = leads_.front().witnesses;
    while (!leads_.empty() || (!postponed_.empty() && investigations_ < kMostInvestigations)) {
      std::deque<Lead>& queue = leads_.empty() ? postponed_ : leads_;
      const Lead lead = std::move(queue.front());
      queue.pop_front();
      RETURN_IF_ERROR(Investigate(lead));
      // Look again when the queue is empty. If it is crowded, also look before the leads get less
      // important, since a hidden lead may deserve the remaining investigations more.
      const bool due =
          leads_.empty() || (IsCrowded() && investigations_ < kMostInvestigations &&
                             leads_.front().origin.importance > lead.origin.importance);
      if (due && std::exchange(look_again_, false)) RETURN_IF_ERROR(LookAgain(witnesses));
    }
    return absl::OkStatus();
  }

 private:
  void Enqueue(Lead lead) {
    if (!seen_.insert(lead.key()).second) return;
    const auto place =
        std::ranges::upper_bound(leads_, lead.origin.importance, {},
                                 [](const Lead& each) { return each.origin.importance; });
    leads_.insert(place, std::move(lead));
  }

  // Whether there are more leads than can each be investigated.
  bool IsCrowded() const { return investigations_ + leads_.size() > kMostInvestigations; }

  // Whether none of the lead's outputs has a name that occurs in two runs. Such names are probably
  // chosen anew in each run, so an experiment cannot watch for them.
  bool HasFreshName(const Lead& lead) const {
    return std::ranges::none_of(lead.origin.outputs,
                                [&](const std::string& name) { return recurring_.contains(name); });
  }

  // Reruns only the lead's unit if that shows the difference, and else the whole command.
  absl::Status Investigate(const Lead& lead) {
    const Origin& origin = lead.origin;
    const bool affordable = ++investigations_ <= kMostInvestigations;
    Result result;
    if (affordable && origin.on_both_sides() && !needs_whole_.contains(lead.key())) {
      ASSIGN_OR_RETURN(result, InvestigateAlone(lead));
    }
    if (affordable && !result.explained) {
      ASSIGN_OR_RETURN(result, Investigate(lead, HasFreshName(lead) ? whole_.Without(recurring_)
                                                                    : whole_.Only(origin.outputs)));
    }
    look_again_ = look_again_ || (affordable && skipped_any_);
    const bool unexamined = !affordable && reopened_.contains(lead.key());
    if (result.explained || (covered_.contains(lead.key()) && !unexamined)) return absl::OkStatus();

    std::string why =
        result.differed ? "reruns differed, but not here" : "no rerun showed it again";
    if (!affordable) why = "there were too many differences to examine each";
    ASSIGN_OR_RETURN(Finding finding, Unexplained(evidence_, lead, std::move(why)));
    finding.pending = !affordable;
    AddOrGroup(std::move(finding), findings_);
    return absl::OkStatus();
  }

  struct Result {
    // Some reruns of the watched job differed.
    bool differed = false;
    // There is a finding for the lead.
    bool explained = false;
    // Such a finding has a confirmed cause.
    bool confirmed = false;
  };

  absl::StatusOr<Result> InvestigateAlone(const Lead& lead) {
    const Origin& origin = lead.origin;
    const auto unit =
        IsolateUnit(*evidence_.job, origin.runs, {origin.author(0), origin.author(1)});
    if (!unit) return Result();
    std::vector<std::string> carriers = unit->written;
    std::erase_if(carriers, [&](const std::string& path) { return !Carries(origin, path); });
    if (carriers.empty()) return Result();
    ASSIGN_OR_RETURN(const Result result,
                     Investigate(lead, unit->AsWatchedJob(0, directory_, carriers)));
    if (result.confirmed) explained_alone_.insert(lead.key());
    skipped_any_ = skipped_any_ || result.explained;
    return result;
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

  // Finds the causes of the differences in `watched`, and adds a finding for each origin that they
  // show. Those origins need not include the lead.
  absl::StatusOr<Result> Investigate(const Lead& lead, const WatchedJob& watched) {
    const bool whole = watched.job == evidence_.job;
    SearchHints hints{.guess = GuessCause(lead.origin), .raw_writer = RawWriterOf(lead.origin)};
    if (const auto kept = lab_.kept_causes().find(lead.blame.unit);
        kept != lab_.kept_causes().end())
      hints.kept = kept->second;
    // A unit that is most of the command is no cheaper to search than the whole, which comes next.
    if (!whole) hints.give_up_seconds = lead.origin.runs[0]->seconds / 2;
    ASSIGN_OR_RETURN(const std::vector<Cause> causes,
                     CausesOf(lab_, watched, lead.origin.runs, lead.witnesses, hints));
    Result result{.differed = !causes.empty()};
    std::set<std::string> listed;
    for (Cause cause : causes) {
      if (cause.runs[0]->succeeded() != cause.runs[1]->succeeded()) continue;
      ASSIGN_OR_RETURN(cause.runs, lab_.WithFiles(watched, cause.runs));
      std::vector<Lead> shown =
          LeadsOf(watched, cause.runs, directory_, whole ? inputs_matter_ : nullptr);
      std::ranges::stable_partition(shown,
                                    [&](const Lead& each) { return each.key() == lead.key(); });
      std::set<std::string> done;
      for (size_t i = 0, diagnosed = 0; i < shown.size() && diagnosed < kMostInvestigations; ++i) {
        const auto resembles = [&](const Lead& each) { return each.Resembles(shown[i]); };
        // A unit that runs alone has one finding for each stage, however many files it writes.
        if (whole ? done.contains(shown[i].key())
                  : std::ranges::any_of(std::span(shown).first(i), resembles))
          continue;
        ++diagnosed;
        const bool crowd = whole && std::ranges::count_if(shown, resembles) > 1;
        RETURN_IF_ERROR(AddFindings(lead, watched, cause, causes, shown[i], crowd, done));
        if (!resembles(lead) && shown[i].key() != lead.key() && whole) continue;
        result.explained = true;
        result.confirmed = result.confirmed || cause.dimension.has_value();
      }
      if (cause.dimension) pinned_.insert(*cause.dimension);
      if (cause.dimension && cause.steady_runs != 0)
        fully_held_[*cause.dimension] = cause.runs[0]->conditions[*cause.dimension];
      listed.merge(done);
    }
    Cover(lead, listed, whole, result);
    return result;
  }

  // Adds the findings for `shown`, which is an origin of the cause's two runs, and puts the keys of
  // all that they list into `listed`. With `crowd`, those runs have more origins like it.
  absl::Status AddFindings(const Lead& lead, const WatchedJob& watched, const Cause& cause,
                           std::span<const Cause> causes, const Lead& shown, bool crowd,
                           std::set<std::string>& listed) {
    const bool whole = watched.job == evidence_.job;
    ASSIGN_OR_RETURN(
        std::vector<Diagnosis> diagnoses,
        Diagnose(lab_, watched, cause, causes, shown.origin, lead.witnesses, directory_));
    std::set<std::string> waiting;
    for (const Lead& other : leads_) {
      if (other.Resembles(shown) && !listed.contains(other.key())) waiting.insert(other.key());
    }
    // Sharing saves investigations. But further investigations of the whole command mostly reuse
    // its runs and tell more, so there they are preferred for as long as they can be afforded.
    const bool share = crowd || (!waiting.empty() && (!whole || IsCrowded()));
    if (!IsCrowded()) waiting.clear();
    std::set<std::string> fresh = {shown.key()};
    for (Diagnosis& diagnosis : diagnoses) {
      Finding& finding = diagnosis.finding;
      if (!whole) {
        finding.outputs = lead.origin.outputs;
        finding.importance = lead.origin.importance;
      }
      std::vector<Lead> sharers;
      if (share && !finding.pending) {
        absl::StatusOr<std::vector<Lead>> found =
            SharerFinder(lab_, whole_, PairFor(lead, cause, whole), shown).Find(diagnosis, waiting);
        if (!found.ok()) {
          AddOrGroup(std::move(finding), findings_);
          return found.status();
        }
        sharers = *std::move(found);
      }
      for (const Lead& other : sharers) {
        fresh.insert(other.key());
        // A lead that an earlier finding's remedy cures is listed in that finding alone.
        if (listed.contains(other.key()) || cured_[finding.cause].contains(other.key())) continue;
        finding.other_units.push_back(other.blame.unit);
        finding.outputs.insert(other.origin.outputs.begin(), other.origin.outputs.end());
        finding.importance = std::min(finding.importance, other.origin.importance);
      }
      if (finding.cure.runs != 0) cured_[finding.cause].insert(fresh.begin(), fresh.end());
      AddOrGroup(std::move(finding), findings_);
    }
    listed.merge(fresh);
    return absl::OkStatus();
  }

  // Two sets of conditions under which the whole command shows the cause. They are based on a
  // witness's conditions, so that the lab can reuse that run.
  std::array<Conditions, 2> PairFor(const Lead& lead, const Cause& cause, bool whole) const {
    std::array pair = {cause.runs[0]->conditions, cause.runs[1]->conditions};
    if (whole || !cause.dimension) return pair;
    for (Conditions& side : pair) {
      side = lab_.source()
                 .Controlled(lead.witnesses[0])
                 .With(*cause.dimension, side[*cause.dimension]);
    }
    return pair;
  }

  // Takes the leads that findings now list out of the queue.
  void Cover(const Lead& lead, std::set<std::string> listed, bool whole, const Result& result) {
    const bool crowded = IsCrowded();
    // Leads with random names cannot be matched with the experiments' leads. The finding lists the
    // names that the experiments gave, and stands for the similar leads in a crowded queue too.
    if (result.explained && HasFreshName(lead)) {
      std::erase_if(leads_, [&](const Lead& other) {
        return crowded && other.Resembles(lead) && HasFreshName(other);
      });
    }
    covered_.insert(listed.begin(), listed.end());
    if (whole && !crowded) return;
    listed.erase(lead.key());
    const auto rest = std::ranges::stable_partition(
        leads_, [&](const Lead& other) { return !listed.contains(other.key()); });
    for (Lead& other : rest) {
      // Forget the lead, so that LookAgain queues it anew if it has a further cause.
      if (result.confirmed) seen_.erase(other.key());
      if (whole) postponed_.push_back(std::move(other));
      skipped_any_ = true;
    }
    leads_.erase(rest.begin(), rest.end());
  }

  // Reruns the whole command with the causes found so far held still, and queues what still
  // differs.
  absl::Status LookAgain(std::array<int, 2> witnesses) {
    Conditions base = lab_.source().Controlled(witnesses[0]);
    for (const auto& [dimension, value] : fully_held_) base[dimension] = value;
    Conditions other = lab_.source().Controlled(witnesses[1]);
    for (const Dimension dimension : pinned_) other[dimension] = base[dimension];
    // The order of threads and processes decides their ids, so varying it could bring back a cause
    // that is held. It gets a run of its own.
    const Conditions trials[] = {base, other.With(Dimension::kThreads, base[Dimension::kThreads]),
                                 base.With(Dimension::kThreads, other[Dimension::kThreads])};
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab_.Try(evidence_.job, trials, "pin the causes found and look again"));
    for (const int i : {1, 2}) {
      for (Lead& lead : LeadsOf(whole_, {runs[0], runs[i]}, directory_, inputs_matter_)) {
        lead.witnesses = witnesses;
        // The unit was explained alone and still differs. So a further cause reaches it through its
        // inputs, such as their permissions, and only the whole command can show that.
        if (i == 1 && explained_alone_.contains(lead.key()) &&
            needs_whole_.insert(lead.key()).second)
          seen_.erase(lead.key());
        if (i == 1 && !seen_.contains(lead.key())) reopened_.insert(lead.key());
        if (i == 1 || !covered_.contains(lead.key())) Enqueue(std::move(lead));
      }
    }
    return absl::OkStatus();
  }

  const Evidence& evidence_;
  Lab& lab_;
  const std::string& directory_;
  const WatchedJob whole_;
  const std::set<std::string> recurring_;
  Transplanter transplanter_;
  const InputsMatter inputs_matter_;
  std::vector<Finding>& findings_;

  // In the order of their importance.
  std::deque<Lead> leads_;
  // Covered leads of the whole command. They get the investigations that are left over.
  std::deque<Lead> postponed_;
  size_t investigations_ = 0;

  // The sets below hold keys of leads.
  //
  // The leads that have been queued, and are not to be queued again.
  std::set<std::string> seen_;
  // The leads that some finding lists.
  std::set<std::string> covered_;
  // The leads that still differed with the known causes held, and so have a further cause.
  std::set<std::string> reopened_;
  // By cause, the leads that a verified remedy cures.
  std::map<std::optional<Dimension>, std::set<std::string>> cured_;
  // The leads that were explained by their unit alone, and those of them that differed again later
  // and so have to be investigated on the whole command.
  std::set<std::string> explained_alone_;
  std::set<std::string> needs_whole_;

  // The causes found so far, and the values for those that no ordinary value holds still.
  Dimensions pinned_;
  std::map<Dimension, uint64_t> fully_held_;
  // Some lead has not been investigated on the whole command, so there may be more to find.
  bool skipped_any_ = false;
  // `skipped_any_` is set, and there has been an investigation since LookAgain last ran.
  bool look_again_ = false;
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
  const WatchedJob watched = WholeCommand(evidence).Only({});
  ASSIGN_OR_RETURN(const std::vector<Cause> causes, CausesOf(lab, watched, runs, *witnesses));
  for (const Cause& cause : causes) {
    ASSIGN_OR_RETURN(std::vector<Diagnosis> diagnoses,
                     DiagnoseFailure(lab, watched, cause, causes, *witnesses, directory));
    for (Diagnosis& diagnosis : diagnoses) AddOrGroup(std::move(diagnosis.finding), findings);
  }
  if (causes.empty()) {
    findings.push_back(FindingForSplit(runs, *witnesses, directory));
    findings.back().evidence = "no rerun showed it again";
  }
  return absl::OkStatus();
}

}  // namespace lockstep::engine::explain
