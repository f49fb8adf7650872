#include "compiler_core/workflows/check/checker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/explain/block_order.h"
#include "compiler_core/explain/cache_keys.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/failure/own_fault.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/ranks.h"
#include "compiler_core/judge/judge.h"
#include "compiler_core/judge/stored_checks.h"
#include "compiler_core/workflows/check/detection.h"
#include "compiler_core/workflows/check/host.h"
#include "compiler_core/workflows/check/notes.h"
#include "compiler_core/workflows/check/test_results.h"
#include "compiler_core/workflows/common/recorder.h"

namespace lockstep::engine {
namespace {

const char* WarningInWords(Finding::Kind kind) {
  if (kind == Finding::Kind::kKeyCollision) return "one cache key maps to different code";
  if (kind == Finding::Kind::kRankSpecific) return "a rank has code of its own";
  return kind == Finding::Kind::kLatent ? "a pass depends on the order of blocks"
                                        : "IR differed on the way";
}

class Checker {
 public:
  Checker(const v1::CheckRequest& request, const CheckOptions& options, Session& session,
          CheckSink& sink, v1::Check& check)
      : request_(request),
        options_(options),
        session_(session),
        setup_(session.setup()),
        sink_(sink),
        check_(check) {}

  absl::Status Perform() {
    check_.set_root(ValidUtf8(setup_.runner.tree));
    check_.set_seed(setup_.source.seed);
    absl::StatusOr<Detection> detection = Detect(request_, session_, options_.await_outputs);
    for (const Dimension dimension : setup_.source.varied) check_.add_varied(NameOf(dimension));
    check_.mutable_request()->mutable_hidden()->Assign(setup_.hidden.begin(), setup_.hidden.end());
    const LocalRunner* local = session_.local_runner();
    if (local != nullptr) check_.set_isolation(local->isolation().name());
    absl::Status status = detection.ok() ? Conclude(*detection) : detection.status();
    if (status.ok() && options_.observe)
      status = options_.observe({setup_.job, setup_.rules, detection->runs}, session_);
    if (local != nullptr) AddNotes(local->Notes());
    return status;
  }

 private:
  void AddNotes(std::span<const std::string> notes) {
    for (const std::string& note : notes) check_.add_notes(ValidUtf8(note));
  }

  Facts FactsOf(const Detection& detection) const {
    const std::string& target = setup_.job->directives.target;
    std::set<std::string> for_other_targets;
    for (const auto& [test, outcome] : detection.runs[0]->reports.tests) {
      if (!target.empty() && !IsMeantFor(request_, test, target)) for_other_targets.insert(test);
    }
    Facts facts = GatherFacts(setup_.rules, detection.runs, for_other_targets);
    facts.gaps.insert(facts.gaps.begin(), detection.gaps.begin(), detection.gaps.end());
    facts.gaps.insert(facts.gaps.begin(), setup_.gaps.begin(), setup_.gaps.end());
    facts.allowed_gaps = setup_.allowed_gaps;
    if (const uint32_t unreached = check_.tests_unreached(); unreached != 0) {
      facts.why_unfinished =
          absl::StrCat(unreached, " of ", Counted(unreached + check_.tests_run(), "test"),
                       " were not reached, and the rest agree: ",
                       request_.budget_ms() != 0 ? "raise --budget, or use --shard"
                                                 : "the test runner stopped early");
    }
    return facts;
  }

  absl::Status Conclude(Detection& detection) {
    std::vector<Run>& runs = detection.runs;
    const bool lacks_input = std::ranges::any_of(runs, &RunRecord::read_withheld_input);
    const absl::StatusOr<Run> success =
        lacks_input ? nullptr : explain::RuleOutOwnFault(session_.lab(), setup_.job, runs);
    if (success.ok() && *success != nullptr) runs.push_back(*success);
    const explain::Evidence evidence{setup_.job, setup_.rules, runs};
    Recorder recorder(sink_, evidence, session_.HowToShowDifferences(), check_);
    RETURN_IF_ERROR(recorder.RecordRuns());
    RETURN_IF_ERROR(recorder.KeepOutputs(request_.keep_outputs()));
    Variables variables = setup_.job->set;
    variables.insert(setup_.runner.variables.begin(), setup_.runner.variables.end());
    RecordHost(variables, *runs[0], check_);
    RETURN_IF_ERROR(recorder.RecordAttachments(setup_.attachments));
    RecordTests(evidence, check_);
    RETURN_IF_ERROR(success.status());
    ASSIGN_OR_RETURN(const Tally tally, TallyRuns(runs, setup_.rules, setup_.job->directory));
    check_.set_units_compared(tally.units);
    check_.set_stages_compared(tally.stages);
    AddNotes(setup_.notes);

    Facts facts = FactsOf(detection);
    if (request_.ranks()) {
      ASSIGN_OR_RETURN(explain::RankComparison ranks, explain::CompareRanks(evidence));
      facts.ranks = std::move(ranks.facts);
      facts.gaps.insert(facts.gaps.end(), ranks.gaps.begin(), ranks.gaps.end());
      rank_findings_ = std::move(ranks.findings);
    }
    Judge(facts).WriteTo(check_);
    if (lacks_input) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<Finding> findings,
                     check_.verdict() == v1::Check::COMPILE_FAILED
                         ? FindFailure(evidence, recorder)
                         : FindDefects(evidence, tally, facts, recorder));
    if (!request_.no_explain() && check_.verdict() != v1::Check::COMPILE_FAILED)
      ExplainFailedTests(evidence, session_.lab(), check_);
    if (!findings.empty() || !request_.repeats().empty()) RecordInputs(runs[0]->trace, check_);
    RETURN_IF_ERROR(recorder.RecordExperiments(session_.lab().experiments()));
    return recorder.RecordFindings(WithRankFindings(findings));
  }

  // Stores the check as it stands, since the experiments that follow may take long or never end.
  absl::Status StoreVerdict(Recorder& recorder, std::span<const Finding> findings) {
    RETURN_IF_ERROR(recorder.RecordFindings(WithRankFindings(findings)));
    return sink_.Decided(check_);
  }

  // A stage that differs between runs has a finding already, which can name the cause.
  std::vector<Finding> WithRankFindings(std::span<const Finding> findings) const {
    std::vector<Finding> all(findings.begin(), findings.end());
    for (const Finding& ranks : rank_findings_) {
      const auto same = std::ranges::find_if(all, [&](const Finding& other) {
        return other.kind == Finding::Kind::kOutputDiffers &&
               other.blame.stage == ranks.blame.stage && other.Lists(ranks.blame.unit) &&
               ranks.kind == Finding::Kind::kRanksDiffer;
      });
      if (same == all.end()) {
        all.push_back(ranks);
      } else {
        std::string& detail = same->blame.detail;
        absl::StrAppend(&detail, detail.empty() ? "" : "; ",
                        "the ranks differ there too: ", ranks.blame.detail);
      }
    }
    return all;
  }

  absl::StatusOr<std::vector<Finding>> FindFailure(const explain::Evidence& evidence,
                                                   Recorder& recorder) {
    const RunRecord& run = *evidence.runs[0];
    ASSIGN_OR_RETURN(Finding finding, explain::ExplainFailure(setup_.job, run, nullptr));
    if (!finding.pending || request_.no_explain()) return std::vector{finding};
    RETURN_IF_ERROR(StoreVerdict(recorder, {&finding, 1}));
    const absl::StatusOr<Finding> explained =
        explain::ExplainFailure(setup_.job, run, &session_.lab());
    if (absl::IsCancelled(explained.status())) return explained.status();
    finding.evidence = explained.status().message();
    return std::vector{explained.value_or(finding)};
  }

  absl::StatusOr<std::vector<Finding>> FindDefects(const explain::Evidence& evidence,
                                                   const Tally& tally, const Facts& facts,
                                                   Recorder& recorder) {
    AddNotes(NotesOnRuns(evidence, tally, options_.await_outputs || request_.workers() != 0));
    check_.set_outputs_compared(
        setup_.rules.Select(**std::ranges::find_if(evidence.runs, &RunRecord::succeeded)).size());
    // If no process was traced while it wrote an output, the whole command counts as one unit.
    if (tally.units == 0 && check_.outputs_compared() != 0) {
      check_.set_units_compared(1);
      check_.set_stages_compared(1);
    }
    if (RunsAgreed(check_.verdict())) return FindWarnings(evidence, tally, facts);
    if (check_.verdict() != v1::Check::NONDETERMINISTIC || Agree(facts.runs))
      return std::vector<Finding>();

    if (VariesBlockOrder())
      check_.add_notes("block-order was not tried, as the runs differ without it");
    ASSIGN_OR_RETURN(std::vector<Finding> findings, explain::LocateDifferences(evidence));
    if (!request_.no_explain()) {
      RETURN_IF_ERROR(StoreVerdict(recorder, findings));
      session_.AnnounceVerdict(check_);
      // An error here comes again in the first experiment, where it leaves the findings pending.
      session_.PrepareForExperiments(evidence).IgnoreError();
      ASSIGN_OR_RETURN(findings, explain::ExplainDifferences(evidence, session_.lab()));
      if (session_.is_cancelled()) {
        RETURN_IF_ERROR(StoreVerdict(recorder, findings));
        return absl::CancelledError("the check was interrupted");
      }
    }
    std::ranges::move(explain::FindKeyCollisions(evidence), std::back_inserter(findings));
    return findings;
  }

  bool VariesBlockOrder() const { return setup_.source.varied.contains(Dimension::kBlockOrder); }

  absl::Status AddLatentPasses(std::vector<Finding>& warnings) {
    absl::StatusOr<explain::LatentPasses> latent =
        explain::FindLatentPasses(setup_.job, session_.lab());
    if (latent.ok()) {
      for (const std::string& note : latent->notes) {
        if (std::ranges::count(check_.notes(), note) == 0) check_.add_notes(ValidUtf8(note));
      }
      std::ranges::move(latent->findings, std::back_inserter(warnings));
      return absl::OkStatus();
    }
    const std::string why =
        absl::StrCat("block-order could not be tried: ", latent.status().message());
    // Under --strict a warning would fail the check, so it must not pass without having looked for
    // one.
    if (request_.strict() || absl::IsCancelled(latent.status()))
      return {latent.status().code(), why};
    check_.add_notes(ValidUtf8(why));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Finding>> FindWarnings(const explain::Evidence& evidence,
                                                    const Tally& tally, Facts facts) {
    std::vector<Finding> warnings = explain::FindKeyCollisions(evidence);
    if (VariesBlockOrder()) RETURN_IF_ERROR(AddLatentPasses(warnings));
    for (const Tally::Noise& noise : tally.noise) {
      explain::AddOrGroup({.kind = Finding::Kind::kReconverged,
                           .blame = {{noise.unit},
                                     noise.tool,
                                     noise.divergence.stage,
                                     DescribePlace(noise.divergence)},
                           .evidence = "the IR differed after this stage, but the outputs did not",
                           .witnesses = {noise.runs[0], noise.runs[1]}},
                          warnings);
    }
    if (const std::vector<Finding> all = WithRankFindings(warnings);
        request_.strict() && !all.empty()) {
      facts.failing_warning = WarningInWords(all[0].kind);
      Judge(facts).WriteTo(check_);
    }
    return warnings;
  }

  const v1::CheckRequest& request_;
  const CheckOptions& options_;
  Session& session_;
  Setup& setup_;
  CheckSink& sink_;
  v1::Check& check_;
  std::vector<Finding> rank_findings_;
};

}  // namespace

v1::Check CheckOnce(const v1::CheckRequest& request, CheckSink& sink,
                    const std::atomic<bool>& cancelled, const CheckOptions& options) {
  const absl::Time start = absl::Now();
  v1::Check check = Outline(request);

  const absl::StatusOr<std::unique_ptr<Session>> session =
      Session::Start(request, sink, cancelled, options.substitutes);
  const absl::Status status =
      session.ok() ? Checker(request, options, **session, sink, check).Perform() : session.status();
  if (!status.ok()) check = AsError(std::move(check), status);
  check.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  return check;
}

}  // namespace lockstep::engine
