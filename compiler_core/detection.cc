#include "compiler_core/detection.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "compiler_core/trace/wire.h"

namespace lockstep {
namespace {

constexpr int kUsualRuns = 4;
constexpr int kMostQuickRuns = 16;
constexpr absl::Duration kQuickCheck = absl::Seconds(2);
// Of its time, a suite keeps the rest for the tests in progress.
constexpr double kShareForStartingTests = 0.85;
// Runs vary in length, so a further one needs more time than the last took.
constexpr double kMargin = 1.15;

class Detector {
 public:
  Detector(const v1::CheckRequest& request, Session& session)
      : request_(request),
        session_(session),
        setup_(session.setup()),
        planned_(request.runs() != 0
                     ? static_cast<int>(request.runs())
                     : kUsualRuns + static_cast<int>(setup_.source.repeats.size())) {}

  absl::StatusOr<std::vector<Run>> Detect() && {
    const absl::Time start = absl::Now();
    RETURN_IF_ERROR(request_.budget_ms() != 0 ? FitBudget() : RunUpTo(planned_));
    // More runs are for finding a difference, so they stop once there is one.
    while (request_.runs() == 0 && request_.budget_ms() == 0 && count() < kMostQuickRuns &&
           absl::Now() - start < kQuickCheck && AllAgree(setup_.rules, runs_)) {
      RETURN_IF_ERROR(RunUpTo(std::min(count() + session_.width(), kMostQuickRuns)));
    }
    return std::move(runs_);
  }

 private:
  int count() const { return static_cast<int>(runs_.size()); }

  absl::Status RunUpTo(int target, absl::Duration for_tests = absl::InfiniteDuration()) {
    std::vector<RunRequest> requests;
    for (int index = count(); index < target; ++index) {
      const int first = static_cast<int>(request_.first_run());
      requests.push_back({setup_.job, setup_.source.ForRun(first + index, first + planned_)});
      if (request_.full_trace()) requests.back().instructions[wire::kFullTraceFile];
      if (request_.full_trace() && request_.target_independent().empty())
        requests.back().instructions[wire::kDeepTraceFile];
      if (for_tests == absl::InfiniteDuration()) continue;
      const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
      requests.back().instructions[wire::kDeadlineFile] = absl::StrCat(
          static_cast<int64_t>(1000 * (now.count() + absl::ToDoubleSeconds(for_tests))));
    }
    session_.Announce(v1::Progress::RUNNING, "running the command", std::max(target, planned_));
    ASSIGN_OR_RETURN(const std::vector<Run> runs, session_.RunAll(requests));
    for (size_t i = 0; i < runs.size(); ++i) session_.lab().Remember(requests[i], runs[i]);
    runs_.insert(runs_.end(), runs.begin(), runs.end());
    setup_.rules.Reconcile(runs_);
    return absl::OkStatus();
  }

  absl::Status FitBudget() {
    while (count() < 2) {
      const int batch = std::min(session_.width(), 2 - count());
      const absl::Duration share = session_.TimeLeft() * batch / (2 - count());
      const absl::Status status = RunUpTo(count() + batch, share * kShareForStartingTests);
      if (!status.ok() && session_.TimeLeft() <= absl::ZeroDuration())
        return absl::DeadlineExceededError(
            absl::StrCat(status.message(), " before two runs had ended"));
      RETURN_IF_ERROR(status);
    }
    const absl::Duration length = absl::Seconds(std::max(runs_[0]->seconds, runs_[1]->seconds));
    // Once there is a difference, the time is better spent on explaining it.
    while (count() < planned_ && session_.TimeLeft() > length * kMargin &&
           (request_.runs() != 0 || AllAgree(setup_.rules, runs_))) {
      const absl::Status status = RunUpTo(std::min(count() + session_.width(), planned_));
      if (session_.TimeLeft() > absl::ZeroDuration()) RETURN_IF_ERROR(status);
    }
    if (count() < planned_ && (request_.runs() != 0 || AllAgree(setup_.rules, runs_)))
      setup_.notes.push_back(absl::StrCat("the budget held ", count(), " of ", planned_, " runs"));
    return absl::OkStatus();
  }

  const v1::CheckRequest& request_;
  Session& session_;
  Setup& setup_;
  const int planned_;
  std::vector<Run> runs_;
};

}  // namespace

absl::StatusOr<std::vector<Run>> Detect(const v1::CheckRequest& request, Session& session) {
  return Detector(request, session).Detect();
}

bool AllAgree(const OutputRules& rules, std::span<const Run> runs) {
  const Outputs first = rules.Select(*runs[0]);
  return std::ranges::all_of(runs, [&](const Run& run) {
    return run->succeeded() == runs[0]->succeeded() &&
           (!run->succeeded() || DifferingOutputs(first, rules.Select(*run)).empty());
  });
}

}  // namespace lockstep
