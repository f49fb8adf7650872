#include "compiler_core/workflows/targets/targets.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "compiler_core/judge/stored_checks.h"
#include "compiler_core/workflows/targets/merge.h"
#include "compiler_core/workflows/targets/numerics.h"
#include "compiler_core/workflows/targets/requests.h"

namespace lockstep::engine {
namespace {

// The sink for one target's check. It puts the target's name before the text of each progress
// report.
class TargetSink : public CheckSink {
 public:
  using OnDecided = std::function<absl::Status(const v1::Check&)>;

  TargetSink(CheckSink& whole, std::string target, OnDecided on_decided = nullptr)
      : whole_(whole), target_(std::move(target)), on_decided_(std::move(on_decided)) {}

  void Report(const v1::Progress& progress) override {
    v1::Progress named = progress;
    named.set_text(absl::StrCat(target_, ": ", progress.text()));
    whole_.Report(named);
  }
  absl::StatusOr<std::string> Keep(std::string_view content) override {
    return whole_.Keep(content);
  }
  void NoteSecret(const std::string& variable) override { whole_.NoteSecret(variable); }
  absl::Status Decided(const v1::Check& check) override {
    return on_decided_ ? on_decided_(check) : absl::OkStatus();
  }

 private:
  CheckSink& whole_;
  const std::string target_;
  const OnDecided on_decided_;
};

// Divides what is left of a request's budget evenly among the steps that are left.
class Budget {
 public:
  explicit Budget(const v1::CheckRequest& request)
      : total_(absl::Milliseconds(request.budget_ms())) {}

  void Give(size_t steps_left, v1::CheckRequest& request) const {
    if (total_ == absl::ZeroDuration()) return;
    const absl::Duration share = (total_ - spent()) / static_cast<int64_t>(steps_left);
    request.set_budget_ms(std::max<int64_t>(absl::ToInt64Milliseconds(share), 1));
  }
  absl::Duration spent() const { return absl::Now() - start_; }

 private:
  const absl::Time start_ = absl::Now();
  const absl::Duration total_;
};

class TargetChecker {
 public:
  TargetChecker(const v1::CheckRequest& request, CheckSink& sink,
                const std::atomic<bool>& cancelled, const Substitutes& substitutes)
      : request_(request),
        sink_(sink),
        cancelled_(cancelled),
        substitutes_(substitutes),
        outline_(Outline(request)),
        budget_(request) {
    outline_.set_seed(request.has_seed() ? request.seed() : std::random_device()());
  }

  v1::Check Perform() && {
    absl::StatusOr<std::vector<v1::CheckRequest>> parts = SplitByTarget(request_);
    if (!parts.ok()) return AsError(outline_, parts.status());
    for (v1::CheckRequest& part : *parts) {
      if (cancelled_) return AsError(outline_, absl::CancelledError("the check was interrupted"));
      part.set_seed(outline_.seed());
      budget_.Give(parts->size() - results_.size(), part);
      CheckTarget(std::move(part));
    }
    const absl::StatusOr<std::vector<v1::Finding>> mismatches = FindMismatches(results_);
    std::vector<v1::Finding> across = mismatches.value_or(std::vector<v1::Finding>());
    const Recompile recompile = std::bind_front(&TargetChecker::RecompileWith, this);
    std::ranges::move(FindOtherNumerics(results_, request_.no_explain() ? nullptr : recompile),
                      std::back_inserter(across));
    v1::Check check = MergeTargets(outline_, results_, std::move(across));
    check.set_seconds(absl::ToDoubleSeconds(budget_.spent()));
    return mismatches.ok() || !RunsAgreed(check.verdict()) ? check
                                                           : AsError(check, mismatches.status());
  }

 private:
  void CheckTarget(v1::CheckRequest part) {
    const int first_run =
        results_.empty() ? 0 : results_.back().first_run + results_.back().check.runs_size();
    TargetResult& result =
        results_.emplace_back(TargetResult{.request = std::move(part), .first_run = first_run});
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
      ASSIGN_OR_RETURN(result.product, TakeProduct(evidence, session, request_.source()));
      return absl::OkStatus();
    };
    v1::Check own = CheckOnce(result.request, sink, cancelled_,
                              {.substitutes = substitutes_, .observe = take_product});
    // A store that fails here fails again for the final result, and the error is reported then.
    store_verdict(own).IgnoreError();
    result.check = std::move(own);
  }

  std::optional<v1::Target> RecompileWith(const TargetResult& result, const Remedy& remedy) {
    v1::CheckRequest request = result.request;
    budget_.Give(1, request);
    TargetSink sink(sink_, result.name());
    const absl::StatusOr<std::unique_ptr<Session>> started =
        Session::Start(request, sink, cancelled_, substitutes_);
    if (!started.ok()) return std::nullopt;
    Session& session = **started;
    Setup& setup = session.setup();
    const explain::Trial trial[] = {
        {{.job = setup.job, .conditions = setup.source.Controlled(0), .change = remedy.change}}};
    const absl::StatusOr<std::vector<Run>> runs = session.lab().Try(trial, "try: " + remedy.text);
    if (!runs.ok()) return std::nullopt;
    absl::StatusOr<Product> product =
        TakeProduct({setup.job, setup.rules, *runs}, session, request_.source());
    return product.ok() ? std::optional(std::move(product->code)) : std::nullopt;
  }

  const v1::CheckRequest& request_;
  CheckSink& sink_;
  const std::atomic<bool>& cancelled_;
  const Substitutes& substitutes_;
  v1::Check outline_;
  const Budget budget_;
  std::vector<TargetResult> results_;
};

// Returns one target's runs and pending findings as a check of its own. Sets `first_run` to the
// index of that target's first run in `whole`.
v1::Check PartOf(const v1::Check& whole, const v1::Target& target, int& first_run) {
  v1::Check own;
  own.set_verdict(target.verdict());
  first_run = static_cast<int>(std::ranges::find(whole.runs(), target.name(), &v1::Run::target) -
                               whole.runs().begin());
  for (const v1::Run& run : whole.runs()) {
    if (run.target() == target.name()) *own.add_runs() = run;
  }
  for (v1::Finding finding : whole.findings()) {
    if (!finding.pending() || finding.targets(0) != target.name()) continue;
    for (uint32_t& witness : *finding.mutable_witnesses()) witness -= first_run;
    *own.add_findings() = std::move(finding);
  }
  return own;
}

}  // namespace

v1::Check CheckTargets(const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled, const Substitutes& substitutes) {
  return TargetChecker(request, sink, cancelled, substitutes).Perform();
}

v1::Check ExplainTargets(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                         const std::atomic<bool>& cancelled) {
  if (std::ranges::none_of(check.findings(), &v1::Finding::pending)) return check;
  absl::StatusOr<std::vector<v1::CheckRequest>> parts = SplitByTarget(request);
  if (!parts.ok()) return AsError(check, parts.status());
  const Budget budget(request);
  v1::Check whole = check;
  whole.clear_findings();
  for (int i = 0; i < std::min<int>(check.targets_size(), static_cast<int>(parts->size())); ++i) {
    const v1::Target& target = check.targets(i);
    int first_run = 0;
    const v1::Check pending = PartOf(check, target, first_run);
    budget.Give(check.targets_size() - i, (*parts)[i]);
    TargetSink own_sink(sink, target.name());
    v1::Check own = ExplainOnce(pending, (*parts)[i], own_sink, cancelled);
    if (own.verdict() != target.verdict()) return AsError(check, absl::UnknownError(own.summary()));
    // A pipeline's findings are stored under the name of its source, so ExplainOnce cannot match
    // them with the units that it explained and leaves them pending. The new findings replace them.
    auto& findings = *own.mutable_findings();
    if (!request.source().empty() && !std::ranges::all_of(findings, &v1::Finding::pending))
      findings.erase(
          std::remove_if(findings.begin(), findings.end(), std::mem_fn(&v1::Finding::pending)),
          findings.end());
    AddTarget(std::move(own), target.name(), first_run, whole);
  }
  for (const v1::Finding& finding : check.findings()) {
    if (!finding.pending()) *whole.add_findings() = finding;
  }
  whole.set_seconds(check.seconds() + absl::ToDoubleSeconds(budget.spent()));
  return whole;
}

}  // namespace lockstep::engine
