// Explains the pending findings of a stored check.
//
// The files of the check's runs are gone by now, so the witnesses of those findings are run again
// under their old conditions. The new runs are explained as in any check. The verdict, the runs and
// the witnesses stay those of the stored check.

#include <algorithm>
#include <set>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/explain/stage/importance.h"
#include "compiler_core/judge/stored_checks.h"
#include "compiler_core/workflows/check/checker.h"
#include "compiler_core/workflows/check/detection.h"
#include "compiler_core/workflows/common/recorder.h"
#include "findings/identity.h"
#include "findings/order.h"

namespace lockstep::engine {
namespace {

constexpr std::string_view kNotAgain = "it did not show again; has the tree or a tool changed?";

UnitId UnitAt(const v1::Finding& finding, int index) {
  return {finding.units(index), index < finding.variants_size() ? finding.variants(index) : "",
          index < finding.tests_size() ? finding.tests(index) : ""};
}

class LateExplainer {
 public:
  LateExplainer(Session& session, CheckSink& sink, v1::Check& check)
      : session_(session), setup_(session.setup()), sink_(sink), check_(check) {
    std::ranges::copy_if(check.findings(), std::back_inserter(pending_), &v1::Finding::pending);
  }

  absl::Status Explain() && {
    for (const Dimension dimension : AllDimensions()) {
      if (WasHeld(NameOf(dimension))) session_.Hold(dimension, "");
    }
    ASSIGN_OR_RETURN(const std::vector<Run> runs, RepeatWitnesses());
    const explain::Evidence evidence{setup_.job, setup_.rules, runs};
    std::vector<Finding> findings;
    if (check_.verdict() == v1::Check::COMPILE_FAILED && runs[0]->exit_code != 0) {
      ASSIGN_OR_RETURN(findings.emplace_back(),
                       explain::ExplainFailure(setup_.job, *runs[0], &session_.lab()));
    } else if (!AllAgree(setup_.rules, runs)) {
      RETURN_IF_ERROR(session_.PrepareForExperiments(evidence));
      for (const Dimension dimension : AllDimensions()) {
        for (const v1::Finding& finding : pending_) {
          if (finding.cause() != CauseOf(dimension)) continue;
          session_.lab().NoteCause(dimension);
          // Only the first unit was experimented on.
          if (finding.units_size() != 0)
            session_.lab().kept_causes()[UnitAt(finding, 0)] = dimension;
        }
      }
      ASSIGN_OR_RETURN(findings, explain::ExplainDifferences(evidence, session_.lab()));
    }
    // These are indexes of the repeated runs. Replace puts back those of the stored check.
    for (Finding& finding : findings) finding.witnesses.clear();
    v1::Check fresh;
    Recorder recorder(sink_, evidence, session_.HowToShowDifferences(), fresh);
    RETURN_IF_ERROR(recorder.RecordExperiments(session_.lab().experiments()));
    RETURN_IF_ERROR(recorder.RecordFindings(findings));
    check_.mutable_experiments()->MergeFrom(fresh.experiments());
    Replace({fresh.findings().begin(), fresh.findings().end()});
    return session_.is_cancelled() ? sink_.Decided(check_) : absl::OkStatus();
  }

 private:
  // A check may have held a dimension that its request varies, as for a compiler inside a program.
  bool WasHeld(std::string_view name) const {
    std::set<uint64_t> values;
    for (const v1::Run& run : check_.runs()) {
      if (const auto value = run.conditions().find(name); value != run.conditions().end())
        values.insert(value->second);
    }
    return values.size() <= 1 && std::ranges::count(check_.varied(), name) == 0;
  }

  // In a suite, only the tests of the pending findings run at first. If those runs agree, the
  // difference depends on other tests, and the whole suite runs.
  absl::StatusOr<std::vector<Run>> RepeatWitnesses() {
    std::set<std::string> tests;
    std::set<uint32_t> witnesses;
    for (const v1::Finding& finding : pending_) {
      witnesses.insert(finding.witnesses().begin(), finding.witnesses().end());
      for (int i = 0; i < finding.units_size(); ++i) tests.insert(UnitAt(finding, i).test);
    }
    std::vector<Conditions> conditions;
    for (const uint32_t witness : witnesses) {
      const int index = static_cast<int>(witness);
      // The conditions are derived from the seed again instead of being copied, because the run's
      // clock has to be later than the times of today's files.
      const std::vector<Conditions>& repeats = setup_.source.repeats;
      const int own = index - static_cast<int>(repeats.size());
      conditions.push_back(own < 0 ? repeats[index] : setup_.source.Controlled(own));
      const auto& stored = check_.runs(index).conditions();
      if (const auto leftovers = stored.find(NameOf(Dimension::kLeftovers));
          own >= 0 && leftovers != stored.end() && leftovers->second == kAfterEarlierRun)
        conditions.back() =
            setup_.source.Controlled(0).With(Dimension::kLeftovers, kAfterEarlierRun);
      for (const Dimension dimension : AllDimensions()) {
        const auto value = stored.find(NameOf(dimension));
        if (value != stored.end() && value->second == kSystemValue)
          conditions.back()[dimension] = kSystemValue;
      }
    }
    std::vector<std::shared_ptr<const Job>> jobs = {setup_.job};
    if (!tests.contains(""))
      jobs.insert(jobs.begin(),
                  explain::JobOfTests(*setup_.job, std::vector(tests.begin(), tests.end())));
    std::vector<Run> runs;
    for (const std::shared_ptr<const Job>& job : jobs) {
      ASSIGN_OR_RETURN(runs, session_.lab().Try(job, conditions, "repeat the witnesses"));
      setup_.rules.Reconcile(runs);
      if (runs.size() == 1 || !AllAgree(setup_.rules, runs)) break;
    }
    return runs;
  }

  // Replaces the pending findings with those that were explained. A unit that did not differ again
  // stays in its pending finding.
  void Replace(std::vector<v1::Finding> explained) {
    std::vector<v1::Finding> all;
    for (const v1::Finding& finding : check_.findings()) {
      if (!finding.pending()) all.push_back(finding);
    }
    for (v1::Finding& finding : explained) {
      const auto old = std::ranges::find_if(
          pending_, [&](const v1::Finding& each) { return findings::ListsUnit(each, finding, 0); });
      *finding.mutable_witnesses() = (old != pending_.end() ? *old : pending_[0]).witnesses();
      all.push_back(finding);
    }
    for (v1::Finding old : pending_) {
      std::vector<UnitId> left;
      for (int i = 0; i < old.units_size(); ++i) {
        const auto lists = [&](const v1::Finding& each) {
          return findings::ListsUnit(each, old, i);
        };
        if (std::ranges::none_of(explained, lists)) left.push_back(UnitAt(old, i));
      }
      if (left.empty()) continue;
      RecordUnits(left, old);
      old.set_evidence(kNotAgain);
      all.push_back(std::move(old));
    }
    // This interleaves the three lists as ExplainDifferences would have ordered them, as far as the
    // names of their outputs tell.
    std::ranges::stable_sort(all, {}, [](const v1::Finding& finding) {
      const auto is_byproduct = [](const std::string& name) {
        return explain::ImportanceOf(name) == Importance::kByproduct;
      };
      return std::tuple(
          !finding.outputs().empty() && std::ranges::all_of(finding.outputs(), is_byproduct),
          finding.machine_code() == v1::Finding::ONLY_DEBUG_INFO, !finding.confirmed());
    });
    check_.mutable_findings()->Assign(all.begin(), all.end());
    findings::Sort(check_);
  }

  Session& session_;
  Setup& setup_;
  CheckSink& sink_;
  v1::Check& check_;
  std::vector<v1::Finding> pending_;
};

}  // namespace

v1::Check ExplainOnce(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                      const std::atomic<bool>& cancelled) {
  v1::Check result = check;
  if (std::ranges::none_of(check.findings(), &v1::Finding::pending)) return result;
  const absl::Time start = absl::Now();
  const absl::StatusOr<std::unique_ptr<Session>> session = Session::Start(request, sink, cancelled);
  const absl::Status status =
      session.ok() ? LateExplainer(**session, sink, result).Explain() : session.status();
  if (!status.ok()) result = AsError(std::move(result), status);
  result.set_seconds(check.seconds() + absl::ToDoubleSeconds(absl::Now() - start));
  return result;
}

}  // namespace lockstep::engine
