#include "compiler_core/workflows/targets/targets.h"

#include <algorithm>
#include <random>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "compiler_core/judge/stored_checks.h"
#include "compiler_core/probes/pipelines/faults.h"
#include "compiler_core/workflows/targets/budget.h"
#include "compiler_core/workflows/targets/hazards.h"
#include "compiler_core/workflows/targets/merge.h"
#include "compiler_core/workflows/targets/numerics.h"
#include "compiler_core/workflows/targets/project.h"
#include "compiler_core/workflows/targets/requests.h"
#include "compiler_core/workflows/targets/target_sink.h"
#include "findings/order.h"

namespace lockstep::engine {
namespace {

// Checks a command, or one source, for each of its targets.
class TargetChecker {
 public:
  TargetChecker(const v1::CheckRequest& request, SourcePlan plan, CheckSink& sink,
                const std::atomic<bool>& cancelled, const Substitutes& substitutes)
      : request_(request),
        plan_(std::move(plan)),
        sink_(sink),
        cancelled_(cancelled),
        substitutes_(substitutes),
        outline_(Outline(request)),
        budget_(request) {}

  v1::Check Perform() && {
    for (TargetPlan& target : plan_.targets) {
      if (cancelled_) return AsError(outline_, absl::CancelledError("the check was interrupted"));
      budget_.Give(plan_.targets.size() - results_.size(), target.request);
      CheckTarget(target);
    }
    NameSetUpFaults();
    for (size_t i = 1; i < results_.size(); ++i) PairUnits(results_[0], results_[i]);
    const absl::StatusOr<std::vector<v1::Finding>> mismatches = FindMismatches(results_);
    std::vector<v1::Finding> across = mismatches.value_or(std::vector<v1::Finding>());
    Recompiler recompiler(plan_.name, sink_, cancelled_, substitutes_, budget_);
    AddWarnings(recompiler, across);
    v1::Check check = MergeTargets(outline_, results_, std::move(across));
    check.mutable_experiments()->MergeFrom(recompiler.experiments());
    check.set_seconds(absl::ToDoubleSeconds(budget_.spent()));
    return mismatches.ok() || !RunsAgreed(check.verdict()) ? check
                                                           : AsError(check, mismatches.status());
  }

 private:
  // Takes the request and the notes out of `plan`.
  void CheckTarget(TargetPlan& plan) {
    const int first_run =
        results_.empty() ? 0 : results_.back().first_run + results_.back().check.runs_size();
    TargetResult& result = results_.emplace_back(TargetResult{
        .request = std::move(plan.request), .file = plan.file, .first_run = first_run});
    // A difference between runs is stored at once, since no later target can undo it. A failure has
    // to wait: if a later target succeeds, the verdict becomes TARGETS_DIFFER.
    const auto store_verdict = [&](const v1::Check& own) {
      if (own.verdict() != v1::Check::NONDETERMINISTIC) return absl::OkStatus();
      result.check = own;
      return sink_.Decided(MergeTargets(outline_, results_, {}));
    };
    TargetSink sink(sink_, result.name(), store_verdict);
    const auto take_product = [&](const explain::Evidence& evidence,
                                  const Session& session) -> absl::Status {
      ASSIGN_OR_RETURN(result.product, TakeProduct(evidence, session, plan_.name));
      return absl::OkStatus();
    };
    v1::Check own = CheckOnce(result.request, sink, cancelled_,
                              {.substitutes = substitutes_, .observe = take_product});
    // A store that fails here fails again for the final result, and the error is reported then.
    store_verdict(own).IgnoreError();
    result.check = std::move(own);
    std::ranges::move(plan.notes, std::back_inserter(result.product.notes));
  }

  // A compile that lacks a header or a tool says nothing about the code, so that target's verdict
  // becomes ERROR. A user's command that fails for every target stays COMPILE_FAILED.
  void NameSetUpFaults() {
    const auto has_run = [](const TargetResult& each) { return each.product.run >= 0; };
    if (plan_.name.empty() && std::ranges::none_of(results_, has_run)) return;
    for (TargetResult& result : results_) {
      v1::Check& own = result.check;
      if (own.verdict() != v1::Check::COMPILE_FAILED || own.findings().empty()) continue;
      const auto fault = SetUpFaultIn(own.findings(0).message(), result.name());
      if (!fault) continue;
      own.clear_findings();
      own = AsError(std::move(own), absl::FailedPreconditionError(*fault));
    }
  }

  void AddWarnings(Recompiler& recompiler, std::vector<v1::Finding>& across) {
    const bool explains = !request_.no_explain();
    if (explains) PlaceRefusedKernels(results_, recompiler);
    // With --strict, a hazard is part of the verdict.
    if (explains || request_.strict())
      std::ranges::move(FindHazards(results_, recompiler), std::back_inserter(across));
    std::ranges::move(FindOtherNumerics(results_, explains ? &recompiler : nullptr),
                      std::back_inserter(across));
    for (TargetResult& result : results_) result.why_not_inspected = recompiler.WhyNoTypes(result);
  }

  const v1::CheckRequest& request_;
  SourcePlan plan_;
  CheckSink& sink_;
  const std::atomic<bool>& cancelled_;
  const Substitutes& substitutes_;
  const v1::Check outline_;
  const Budget budget_;
  std::vector<TargetResult> results_;
};

// The runs and pending findings of one source for one target, as a check of its own.
struct PendingPart {
  const TargetPlan* plan = nullptr;
  std::string source;
  v1::Check check;
  // The index of its first run in the whole check.
  int first_run = 0;
};

// `source` is empty unless the check is a project's.
PendingPart PartOf(const v1::Check& whole, const std::string& source, const TargetPlan& plan) {
  const std::string& target = plan.request.targets(0);
  PendingPart part{&plan, source};
  const auto listed = std::ranges::find(whole.sources(), source, &v1::Source::name);
  for (const v1::Target& each :
       listed != whole.sources().end() ? listed->targets() : whole.targets()) {
    if (each.name() == target) part.check.set_verdict(each.verdict());
  }
  const auto is_own = [&](const v1::Run& run) {
    return run.target() == target && run.source() == source;
  };
  part.first_run =
      static_cast<int>(std::ranges::find_if(whole.runs(), is_own) - whole.runs().begin());
  for (const v1::Run& run : whole.runs() | std::views::filter(is_own)) *part.check.add_runs() = run;
  for (v1::Finding finding : whole.findings()) {
    if (!finding.pending() || finding.targets(0) != target || finding.source() != source) continue;
    for (uint32_t& witness : *finding.mutable_witnesses()) witness -= part.first_run;
    *part.check.add_findings() = std::move(finding);
  }
  return part;
}

// A pipeline has flags from files, which the request's own secrets do not cover.
void NoteSecretsInFlags(std::span<const SourcePlan> plans, CheckSink& sink) {
  for (const SourcePlan& plan : plans) {
    for (const TargetPlan& target : plan.targets) {
      if (target.file.empty()) continue;
      const auto& command = target.request.command();
      const Secrets secrets({}, std::vector<std::string>(command.begin(), command.end()));
      for (const std::string& variable : secrets.VariablesIn(absl::StrJoin(command, " ")))
        sink.NoteSecret(variable);
    }
  }
}

}  // namespace

v1::Check CheckTargets(const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled, const Substitutes& substitutes) {
  v1::CheckRequest seeded = request;
  if (!request.has_seed()) seeded.set_seed(std::random_device()());
  absl::StatusOr<std::vector<SourcePlan>> plans = PlanSources(seeded);
  const auto check_source = [&](const v1::CheckRequest& own, SourcePlan plan, CheckSink& own_sink) {
    return TargetChecker(own, std::move(plan), own_sink, cancelled, substitutes).Perform();
  };
  if (!plans.ok()) return AsError(Outline(seeded), plans.status());
  NoteSecretsInFlags(*plans, sink);
  return IsProject(request) ? CheckProject(seeded, *plans, check_source, sink, cancelled)
                            : check_source(seeded, std::move(plans->front()), sink);
}

v1::Check ExplainTargets(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                         const std::atomic<bool>& cancelled) {
  const absl::StatusOr<std::vector<SourcePlan>> plans = PlanSources(request);
  if (!plans.ok()) return AsError(check, plans.status());
  NoteSecretsInFlags(*plans, sink);
  std::vector<PendingPart> parts;
  int unplanned = static_cast<int>(std::ranges::count_if(check.findings(), &v1::Finding::pending));
  for (const SourcePlan& plan : *plans) {
    for (const TargetPlan& target : plan.targets) {
      PendingPart part = PartOf(check, IsProject(request) ? plan.name : "", target);
      unplanned -= part.check.findings_size();
      if (!part.check.findings().empty()) parts.push_back(std::move(part));
    }
  }
  if (unplanned != 0) {
    return AsError(check, absl::FailedPreconditionError(
                              "a finding's source is no longer among those of the project"));
  }
  const Budget budget(request);
  v1::Check whole = check;
  whole.clear_findings();
  for (size_t i = 0; i < parts.size(); ++i) {
    const PendingPart& part = parts[i];
    v1::CheckRequest own_request = part.plan->request;
    const std::string& target = own_request.targets(0);
    budget.Give(parts.size() - i, own_request);
    TargetSink own_sink(sink, target);
    v1::Check own = ExplainOnce(part.check, own_request, own_sink, cancelled);
    if (own.verdict() != part.check.verdict())
      return AsError(check, absl::UnknownError(own.summary()));
    // A pipeline's findings are stored under the name of its source, so ExplainOnce cannot match
    // them with the units that it explained and leaves them pending. The new findings replace them.
    auto& findings = *own.mutable_findings();
    if (!request.source().empty() && !std::ranges::all_of(findings, &v1::Finding::pending))
      findings.erase(
          std::remove_if(findings.begin(), findings.end(), std::mem_fn(&v1::Finding::pending)),
          findings.end());
    for (v1::Finding& finding : findings) finding.set_source(part.source);
    AddTarget(std::move(own), target, part.plan->file, part.first_run, whole);
  }
  for (const v1::Finding& finding : check.findings()) {
    if (!finding.pending()) *whole.add_findings() = finding;
  }
  findings::Sort(whole);
  whole.set_seconds(check.seconds() + absl::ToDoubleSeconds(budget.spent()));
  return whole;
}

}  // namespace lockstep::engine
