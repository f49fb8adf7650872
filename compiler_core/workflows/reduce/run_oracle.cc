#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/engine.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/workflows/check/detection.h"
#include "compiler_core/workflows/common/recorder.h"
#include "compiler_core/workflows/reduce/oracle.h"

namespace lockstep::engine {
namespace {

constexpr int kMostValuesToTry = 8;

// Any invalid input is rejected by some stage, so a candidate must keep the error message too. Its
// line numbers, and the later stage in which invalid IR is noticed, may change.
std::string ComplaintOf(const Finding& failure) {
  const std::string& detail = failure.blame.detail;
  if (failure.kind == Finding::Kind::kInvalidIr) return ComplaintIn("error " + detail);
  return detail + ComplaintIn(failure.message);
}

class RunOracle : public Oracle {
 public:
  RunOracle(Session& session, const ReduceRequest& request)
      : session_(session), request_(request), wanted_(request.finding) {}

  std::vector<std::string> WholeCommand() const override { return session_.setup().job->command; }
  absl::Status Calibrate(const Candidate& original) override;
  std::vector<Conditions> conditions() const override { return conditions_; }
  std::vector<Conditions> Alternatives() const override;
  absl::StatusOr<bool> Shows(const Candidate& candidate) override;
  absl::StatusOr<bool> Confirm(const Candidate& candidate, Reduction& reduction) override;

 private:
  bool is_failure() const { return wanted_.kind() != v1::Finding::OUTPUT_DIFFERS; }
  std::vector<std::vector<Conditions>> ConditionsToTry() const;
  explain::Lab NewLab() const {
    return {session_, session_.setup().source,
            std::bind_front(&Session::AnnounceExperiments, &session_)};
  }
  // What the runs show, in words that stay the same while the input shrinks.
  absl::StatusOr<std::set<std::string>> Symptoms(const Candidate& candidate);

  Session& session_;
  const ReduceRequest& request_;
  const v1::Finding& wanted_;
  // One for a failure. Otherwise two, which differ only in the cause, where that is known.
  std::vector<Conditions> conditions_;
  // A candidate has to show at least one of these.
  std::set<std::string> symptoms_;
};

std::vector<std::vector<Conditions>> RunOracle::ConditionsToTry() const {
  const ConditionSource& source = session_.setup().source;
  if (is_failure()) return {{source.Controlled(0)}};
  const auto cause = std::ranges::find(AllDimensions(), wanted_.cause(), CauseOf);
  if (cause == AllDimensions().end())
    return {{source.Controlled(0), source.Controlled(1)}, source.repeats};
  std::vector<std::vector<Conditions>> pairs;
  for (int index = 1; index <= kMostValuesToTry; ++index)
    pairs.push_back(
        {source.Controlled(0), source.Controlled(0).With(*cause, source.Varied(*cause, index))});
  if (source.repeats.size() == 2)
    pairs.push_back({source.repeats[0], source.repeats[0].With(*cause, source.repeats[1][*cause])});
  return pairs;
}

std::vector<Conditions> RunOracle::Alternatives() const {
  std::vector<Conditions> others;
  for (const std::vector<Conditions>& pair : ConditionsToTry()) {
    if (pair.size() == 2 && pair[0] == conditions_[0] && pair != conditions_)
      others.push_back(pair[1]);
  }
  return others;
}

absl::Status RunOracle::Calibrate(const Candidate& original) {
  for (std::vector<Conditions>& conditions : ConditionsToTry()) {
    conditions_ = std::move(conditions);
    ASSIGN_OR_RETURN(symptoms_, Symptoms(original));
    if (symptoms_.empty()) continue;
    // Experiments may have named another stage than the traces alone do.
    if (symptoms_.contains(wanted_.stage())) symptoms_.clear();
    symptoms_.insert(wanted_.stage());
    return absl::OkStatus();
  }
  return FindingDoesNotShow();
}

absl::StatusOr<std::set<std::string>> RunOracle::Symptoms(const Candidate& candidate) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Job> job, JobFor(candidate, session_, request_));
  std::vector<RunRequest> requests;
  for (const Conditions& conditions : conditions_)
    requests.push_back({.job = job, .conditions = conditions, .directives = {.full_trace = true}});
  ASSIGN_OR_RETURN(const std::vector<Run> runs, session_.RunAll(requests));
  std::set<std::string> symptoms;
  if (is_failure()) {
    if (runs[0]->succeeded()) return symptoms;
    explain::Lab lab = NewLab();
    ASSIGN_OR_RETURN(const Finding failure, explain::ExplainFailure(job, *runs[0], &lab));
    if (KindOf(failure.kind) == wanted_.kind() && failure.blame.stage == wanted_.stage())
      symptoms.insert(absl::StrCat("failure: ", ComplaintOf(failure)));
    return symptoms;
  }
  OutputRules rules = session_.setup().rules;
  rules.Reconcile(runs);
  if (AllAgree(rules, runs)) return symptoms;
  ASSIGN_OR_RETURN(const std::vector<Finding> findings,
                   explain::LocateDifferences({job, rules, runs}));
  for (const Finding& finding : findings) {
    if (finding.message.empty() == wanted_.message().empty()) symptoms.insert(finding.blame.stage);
  }
  return symptoms;
}

absl::StatusOr<bool> RunOracle::Shows(const Candidate& candidate) {
  const absl::StatusOr<std::set<std::string>> symptoms = Symptoms(candidate);
  // A candidate that times out, as with a loop that has become endless, does not show the finding.
  if (absl::IsDeadlineExceeded(symptoms.status())) return false;
  RETURN_IF_ERROR(symptoms.status());
  return std::ranges::any_of(*symptoms,
                             [&](const std::string& each) { return symptoms_.contains(each); });
}

absl::StatusOr<bool> RunOracle::Confirm(const Candidate& candidate, Reduction& reduction) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Job> job, JobFor(candidate, session_, request_));
  explain::Lab lab = NewLab();
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab.Try(job, conditions_, ""));
  OutputRules rules = session_.setup().rules;
  rules.Reconcile(runs);
  const explain::Evidence evidence{job, rules, runs};
  std::vector<Finding> findings;
  if (is_failure() && !runs[0]->succeeded()) {
    ASSIGN_OR_RETURN(findings.emplace_back(), explain::ExplainFailure(job, *runs[0], &lab));
  } else if (!AllAgree(rules, runs)) {
    ASSIGN_OR_RETURN(findings, wanted_.pending() ? explain::LocateDifferences(evidence)
                                                 : explain::ExplainDifferences(evidence, lab));
  }
  const auto same = std::ranges::find_if(findings, [&](const Finding& finding) {
    return KindOf(finding.kind) == wanted_.kind() && finding.blame.stage == wanted_.stage() &&
           (!wanted_.confirmed() || (finding.cause && CauseOf(*finding.cause) == wanted_.cause()));
  });
  if (same == findings.end()) return false;
  same->witnesses.clear();
  ProgressSink sink;
  v1::Check check;
  RETURN_IF_ERROR(
      Recorder(sink, evidence, session_.HowToShowDifferences(), check).RecordFindings({&*same, 1}));
  reduction.finding = check.findings(0);
  const std::string ending = std::filesystem::path(same->shown_output).extension();
  for (const int side : {0, 1}) {
    if (const auto content = ReadContent(same->shown_files[side]); content.ok())
      reduction.files[absl::StrCat("output-", side + 1, ending)] = *content;
  }
  if (is_failure() && !same->blame.before[0].empty())
    reduction.files["before-the-stage.txt"] = same->blame.before[0];
  return true;
}

}  // namespace

std::unique_ptr<Oracle> NewRunOracle(Session& session, const ReduceRequest& request) {
  return std::make_unique<RunOracle>(session, request);
}

}  // namespace lockstep::engine
