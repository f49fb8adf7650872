#include "compiler_core/check.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/own_fault.h"
#include "compiler_core/recorder.h"
#include "compiler_core/request.h"
#include "compiler_core/trace/wire.h"
#include "compiler_core/verdict.h"

namespace lockstep {
namespace {

constexpr int kUsualRuns = 4;
constexpr int kMostQuickRuns = 16;
constexpr absl::Duration kQuickCheck = absl::Seconds(2);

class Checker {
 public:
  Checker(const v1::CheckRequest& request, Setup setup, CheckSink& sink, absl::Time start,
          v1::Check& check)
      : request_(request), setup_(std::move(setup)), sink_(sink), start_(start), check_(check) {}

  absl::Status Perform(const std::atomic<bool>& cancelled) {
    check_.set_root(ValidUtf8(setup_.runner.tree));
    check_.set_seed(setup_.source.seed);
    for (const Dimension dimension : setup_.source.varied) check_.add_varied(NameOf(dimension));
    setup_.runner.cancelled = [&cancelled] { return cancelled.load(); };
    setup_.runner.run_finished = [this] { Report(/*finished=*/1); };
    ASSIGN_OR_RETURN(runner_, LocalRunner::Create(setup_.runner));
    setup_.source.real_process_ids = !runner_->isolation().process_namespace;

    Lab lab(*runner_, setup_.source,
            [this](const std::string& purpose) { Announce(v1::Progress::EXPLAINING, purpose, 0); });
    absl::Status status = Detect(lab);
    if (status.ok()) status = Judge(lab);
    check_.set_isolation(runner_->isolation().name());
    for (const std::string& note : runner_->Notes()) check_.add_notes(ValidUtf8(note));
    return status;
  }

 private:
  void Announce(v1::Progress::Phase phase, const std::string& text, int total) {
    {
      const absl::MutexLock lock(mutex_);
      if (progress_.phase() != phase) progress_.set_done(0);
      progress_.set_phase(phase);
      progress_.set_text(ValidUtf8(text));
      progress_.set_total(total);
    }
    Report(/*finished=*/0);
  }

  void Report(int finished) {
    const absl::MutexLock lock(mutex_);
    const uint32_t done = progress_.done() + finished;
    progress_.set_done(progress_.total() != 0 ? std::min(done, progress_.total()) : done);
    sink_.Report(progress_);
  }

  absl::Status Detect(Lab& lab) {
    const int planned = request_.runs() != 0 ? static_cast<int>(request_.runs()) : kUsualRuns;
    for (int target = planned; std::ssize(runs_) < target;) {
      std::vector<RunRequest> requests;
      for (int index = static_cast<int>(runs_.size()); index < target; ++index) {
        requests.push_back({setup_.job, setup_.source.ForRun(index, planned)});
        if (request_.full_trace()) requests.back().instructions[wire::kFullTraceFile];
      }
      Announce(v1::Progress::RUNNING, "running the command", target);
      ASSIGN_OR_RETURN(const std::vector<Run> runs, runner_->RunAll(requests));
      for (size_t i = 0; i < runs.size(); ++i) lab.Remember(requests[i], runs[i]);
      runs_.insert(runs_.end(), runs.begin(), runs.end());
      // More runs are for finding a difference, so they stop once there is one.
      if (request_.runs() == 0 && absl::Now() - start_ < kQuickCheck && AllAgree()) {
        target = std::min(target + runner_->width(), kMostQuickRuns);
      }
    }
    return absl::OkStatus();
  }

  bool AllAgree() const {
    const Outputs first = setup_.rules.Select(*runs_[0]);
    return std::ranges::all_of(runs_, [&](const Run& run) {
      return run->succeeded() == runs_[0]->succeeded() &&
             (!run->succeeded() || DifferingOutputs(first, setup_.rules.Select(*run)).empty());
    });
  }

  absl::Status Judge(Lab& lab) {
    const absl::StatusOr<Run> success = RuleOutOwnFault(lab, setup_.job, runs_);
    if (success.ok() && *success != nullptr) runs_.push_back(*success);
    const Evidence evidence{setup_.job, setup_.rules, runs_};
    const auto path = setup_.runner.variables.find("PATH");
    Recorder recorder(sink_, evidence,
                      {.search_path = path != setup_.runner.variables.end() ? path->second : "",
                       .runtime_folder = runner_->runtime().folder},
                      check_);
    RETURN_IF_ERROR(recorder.RecordRuns());
    RETURN_IF_ERROR(success.status());
    ASSIGN_OR_RETURN(const Tally tally, TallyRuns(runs_, setup_.job->directory));
    check_.set_units_compared(tally.units);
    check_.set_stages_compared(tally.stages);
    for (const std::string& note : setup_.notes) check_.add_notes(ValidUtf8(note));

    std::vector<Finding> findings;
    if (std::ranges::none_of(runs_, &RunRecord::succeeded)) {
      Decide(v1::Check::COMPILE_FAILED,
             absl::StrCat("the command failed in all ", runs_.size(), " runs"));
      ASSIGN_OR_RETURN(findings.emplace_back(),
                       ExplainFailure(evidence, request_.no_explain() ? nullptr : &lab));
    } else {
      for (const std::string& note : BlindSpots(evidence, tally)) check_.add_notes(ValidUtf8(note));
      check_.set_outputs_compared(
          setup_.rules.Select(**std::ranges::find_if(runs_, &RunRecord::succeeded)).size());
      // Where no process could be seen at work, the command as a whole is the unit.
      if (tally.units == 0 && check_.outputs_compared() != 0) {
        check_.set_units_compared(1);
        check_.set_stages_compared(1);
      }
      if (AllAgree()) {
        findings = JudgeAgreement(evidence, tally);
      } else {
        ASSIGN_OR_RETURN(findings, JudgeDisagreement(evidence, lab, recorder));
      }
    }
    RETURN_IF_ERROR(recorder.RecordExperiments(lab.experiments()));
    return recorder.RecordFindings(findings);
  }

  void Decide(v1::Check::Verdict verdict, const std::string& summary) {
    check_.set_verdict(verdict);
    check_.set_summary(ValidUtf8(summary));
  }

  std::vector<Finding> JudgeAgreement(const Evidence& evidence, const Tally& tally) {
    if (const std::string reason = WhyNothingCompared(evidence); !reason.empty()) {
      Decide(v1::Check::NOTHING_COMPARED, reason);
      return {};
    }
    Decide(v1::Check::DETERMINISTIC, SummarizeAgreement(evidence));
    std::vector<Finding> warnings;
    for (const Tally::Noise& noise : tally.noise) {
      Merge({.kind = Finding::Kind::kReconverged,
             .blame = {noise.unit, noise.tool, noise.divergence.stage,
                       DescribePlace(noise.divergence)},
             .evidence = "the IR differed after this stage, but the outputs did not",
             .witnesses = {noise.runs[0], noise.runs[1]}},
            warnings);
    }
    if (request_.strict() && !warnings.empty()) {
      Decide(v1::Check::NONDETERMINISTIC,
             SummarizeAgreement(evidence) + ", but IR differed on the way and --strict is set");
    }
    return warnings;
  }

  absl::StatusOr<std::vector<Finding>> JudgeDisagreement(const Evidence& evidence, Lab& lab,
                                                         Recorder& recorder) {
    Decide(v1::Check::NONDETERMINISTIC, SummarizeDisagreement(evidence));
    ASSIGN_OR_RETURN(std::vector<Finding> located, LocateDifferences(evidence));
    if (request_.no_explain()) return located;
    RETURN_IF_ERROR(recorder.RecordFindings(located));
    RETURN_IF_ERROR(sink_.Decided(check_));

    absl::StatusOr<std::vector<Finding>> explained = ExplainDifferences(evidence, lab);
    if (absl::IsCancelled(explained.status())) return explained;
    if (explained.ok() && !explained->empty()) return explained;
    check_.add_notes(
        ValidUtf8(absl::StrCat("the search for causes stopped: ", explained.status().message())));
    return located;
  }

  const v1::CheckRequest& request_;
  Setup setup_;
  CheckSink& sink_;
  const absl::Time start_;
  v1::Check& check_;
  std::unique_ptr<LocalRunner> runner_;
  std::vector<Run> runs_;

  absl::Mutex mutex_;
  v1::Progress progress_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status ValidateRequest(const v1::CheckRequest& request) {
  return ReadRequest(request).status();
}

v1::Check RunCheck(const v1::CheckRequest& request, CheckSink& sink,
                   const std::atomic<bool>& cancelled) {
  const absl::Time start = absl::Now();
  v1::Check check;
  for (const std::string& word : request.command()) check.add_command(ValidUtf8(word));
  check.set_directory(ValidUtf8(request.directory()));
  check.set_suite(request.suite());
  check.set_started_at(absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", start, absl::UTCTimeZone()));

  absl::StatusOr<Setup> setup = ReadRequest(request);
  const absl::Status status =
      setup.ok() ? Checker(request, *std::move(setup), sink, start, check).Perform(cancelled)
                 : setup.status();
  if (!status.ok()) {
    check.set_verdict(v1::Check::ERROR);
    check.set_summary(ValidUtf8(status.message()));
  }
  check.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  return check;
}

}  // namespace lockstep
