// Explains a check some time after its runs, whose files are gone by then.

#include <algorithm>
#include <set>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/workflows/check/checker.h"
#include "compiler_core/workflows/check/detection.h"
#include "compiler_core/workflows/common/recorder.h"

namespace lockstep::engine {
namespace {

constexpr std::string_view kNotAgain = "it did not show again; has the tree or a tool changed?";

UnitId UnitAt(const v1::Finding& finding, int index) {
  return {finding.units(index), index < finding.variants_size() ? finding.variants(index) : "",
          index < finding.tests_size() ? finding.tests(index) : ""};
}

bool Lists(const v1::Finding& finding, const UnitId& unit) {
  for (int i = 0; i < finding.units_size(); ++i) {
    const UnitId own = UnitAt(finding, i);
    if (own.name == unit.name && own.variant == unit.variant &&
        (own.test == unit.test || !own.variant.empty()))
      return true;
  }
  return false;
}

class Resumer {
 public:
  Resumer(Session& session, CheckSink& sink, v1::Check& check)
      : session_(session), setup_(session.setup()), sink_(sink), check_(check) {
    std::ranges::copy_if(check.findings(), std::back_inserter(pending_), &v1::Finding::pending);
  }

  absl::Status Explain() && {
    ASSIGN_OR_RETURN(const std::vector<Run> runs, RepeatWitnesses());
    const explain::Evidence evidence{setup_.job, setup_.rules, runs};
    std::vector<Finding> findings;
    if (check_.verdict() == v1::Check::COMPILE_FAILED && runs[0]->exit_code != 0) {
      ASSIGN_OR_RETURN(findings.emplace_back(),
                       explain::ExplainFailure(setup_.job, *runs[0], &session_.lab()));
    } else if (!AllAgree(setup_.rules, runs)) {
      ASSIGN_OR_RETURN(findings, explain::ExplainDifferences(evidence, session_.lab()));
    }
    // The witnesses stay the check's own.
    for (Finding& finding : findings) finding.witnesses.clear();
    v1::Check fresh;
    Recorder recorder(sink_, evidence, session_.HowToShowDifferences(), fresh);
    RETURN_IF_ERROR(recorder.RecordExperiments(session_.lab().experiments()));
    RETURN_IF_ERROR(recorder.RecordFindings(findings));
    check_.mutable_experiments()->MergeFrom(fresh.experiments());
    Replace({fresh.findings().begin(), fresh.findings().end()});
    return absl::OkStatus();
  }

 private:
  // Of a suite, only the tests concerned run, unless the difference needs the others.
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
      // Taken from the seed again, since the clock has to lie after today's files.
      const std::vector<Conditions>& repeats = setup_.source.repeats;
      const int own = index - static_cast<int>(repeats.size());
      conditions.push_back(own < 0 ? repeats[index] : setup_.source.Controlled(own));
      for (const Dimension dimension : AllDimensions()) {
        const auto& stored = check_.runs(index).conditions();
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

  void Replace(std::vector<v1::Finding> fresh) {
    const auto is_listed = [&](const UnitId& unit) {
      return std::ranges::any_of(fresh, [&](const v1::Finding& each) { return Lists(each, unit); });
    };
    std::vector<v1::Finding> findings;
    for (const v1::Finding& finding : check_.findings()) {
      if (!finding.pending()) findings.push_back(finding);
    }
    for (v1::Finding& finding : fresh) {
      const auto old = std::ranges::find_if(
          pending_, [&](const v1::Finding& each) { return Lists(each, UnitAt(finding, 0)); });
      *finding.mutable_witnesses() = (old != pending_.end() ? *old : pending_[0]).witnesses();
      findings.push_back(finding);
    }
    for (v1::Finding old : pending_) {
      std::vector<UnitId> left;
      for (int i = 0; i < old.units_size(); ++i) {
        if (!is_listed(UnitAt(old, i))) left.push_back(UnitAt(old, i));
      }
      if (left.empty()) continue;
      RecordUnits(left, old);
      old.set_evidence(kNotAgain);
      findings.push_back(std::move(old));
    }
    std::ranges::stable_sort(findings, {}, [](const v1::Finding& finding) {
      const auto is_byproduct = [](const std::string& name) {
        return ImportanceOf(name) == Importance::kByproduct;
      };
      // Each of the lists that were joined is in order already.
      return std::tuple(
          finding.kind() == v1::Finding::KEY_COLLISION,
          !finding.outputs().empty() && std::ranges::all_of(finding.outputs(), is_byproduct),
          !finding.confirmed());
    });
    check_.mutable_findings()->Assign(findings.begin(), findings.end());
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
      session.ok() ? Resumer(**session, sink, result).Explain() : session.status();
  if (!status.ok()) {
    result.set_verdict(v1::Check::ERROR);
    result.set_summary(ValidUtf8(status.message()));
  }
  result.set_seconds(check.seconds() + absl::ToDoubleSeconds(absl::Now() - start));
  return result;
}

}  // namespace lockstep::engine
