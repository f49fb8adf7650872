#include "compiler_core/workflows/check/detection.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/redo/build_targets.h"
#include "compiler_core/redo/cold_start.h"
#include "compiler_core/redo/reused_files.h"

namespace lockstep::engine {
namespace {

constexpr int kMostQuickRuns = 16;
constexpr absl::Duration kQuickCheck = absl::Seconds(2);
// A suite starts tests only in this share of its time. The rest is for those still in progress.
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

  absl::StatusOr<Detection> Detect(const AwaitOutputs& await_outputs) && {
    const absl::Time start = absl::Now();
    if (await_outputs) RETURN_IF_ERROR(RunBesidePlainRun(await_outputs));
    RETURN_IF_ERROR(MakeFirstRuns());
    // The runs lacked their standard input, so the check ends and the client can send it.
    if (std::ranges::any_of(runs_, &RunRecord::read_withheld_input)) return Detection{runs_};
    RETURN_IF_ERROR(KeepMachineForJit());
    RETURN_IF_ERROR(StartCold());
    RETURN_IF_ERROR(KeepMachineForJit());
    RETURN_IF_ERROR(OrderFirstRunsAlike());
    if (request_.runs() == 0) PlanRunsThatProbesWant();
    RETURN_IF_ERROR(request_.budget_ms() != 0 ? FitBudget() : MakePlannedRuns());
    RETURN_IF_ERROR(FreeStarvedThreads());
    // A quick check gets further runs to catch a rare difference, until a seeded run shows it.
    while (request_.runs() == 0 && request_.budget_ms() == 0 && count() < kMostQuickRuns &&
           absl::Now() - start < kQuickCheck && SeededRunsAgree()) {
      RETURN_IF_ERROR(RunUpTo(std::min(count() + session_.width(), kMostQuickRuns)));
    }
    RETURN_IF_ERROR(TryLeftovers());
    if (const LocalRunner* local = session_.local_runner()) {
      for (const Dimension dimension : local->spared()) {
        if (dimension != Dimension::kEnvironment) session_.Hold(dimension, "");
      }
    }
    for (int index = 0; index < count(); ++index)
      session_.lab().Remember(requests_[index], runs_[index]);
    return Detection{std::move(runs_), std::move(gaps_)};
  }

 private:
  int count() const { return static_cast<int>(runs_.size()); }

  // Leaves out the run whose heap was the system's, since `replay` could not repeat that witness.
  bool SeededRunsAgree() const {
    std::vector<Run> seeded = runs_;
    if (runs_[0]->conditions[Dimension::kHeap] != kSystemValue)
      std::erase_if(
          seeded, [](const Run& run) { return run->conditions[Dimension::kHeap] == kSystemValue; });
    return AllAgree(setup_.rules, seeded);
  }

  RunRequest RequestFor(int index) const {
    const int first = static_cast<int>(request_.first_run());
    RunRequest run{.job = setup_.job,
                   .conditions = setup_.source.ForRun(first + index, first + planned_),
                   .hidden = setup_.hidden,
                   .list_make_targets = index == 0,
                   .echoes = index == 0 && request_.verbose()};
    run.directives.full_trace = request_.full_trace() || request_.ranks();
    if (request_.ranks()) run.directives.capture = "";
    run.directives.deep_trace = request_.full_trace() && request_.target_independent().empty();
    return run;
  }

  // Makes runs until there are `target` of them. A suite starts no test after `for_tests`.
  absl::Status RunUpTo(int target, absl::Duration for_tests = absl::InfiniteDuration()) {
    if (target <= count()) return absl::OkStatus();
    std::vector<RunRequest> requests;
    for (int index = count(); index < target; ++index) {
      requests.push_back(RequestFor(index));
      if (for_tests == absl::InfiniteDuration()) continue;
      const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
      requests.back().directives.deadline =
          static_cast<int64_t>(1000 * (now.count() + absl::ToDoubleSeconds(for_tests)));
    }
    session_.Announce(v1::Progress::RUNNING, "running the command", std::max(target, planned_));
    ASSIGN_OR_RETURN(const std::vector<Run> runs, session_.RunAll(requests));
    requests_.insert(requests_.end(), requests.begin(), requests.end());
    runs_.insert(runs_.end(), runs.begin(), runs.end());
    setup_.rules.Reconcile(runs_);
    return absl::OkStatus();
  }

  // A compiler inside a program compiles for the machine that it runs on, by design, and its caches
  // have a dimension of their own. So for such a command, these are varied only if they are named.
  absl::Status KeepMachineForJit() {
    using enum Dimension;
    if (std::ranges::all_of(runs_, [](const Run& run) { return run->trace.compiles.empty(); }))
      return absl::OkStatus();
    std::vector<std::string_view> held;
    for (const Dimension dimension : {kCpuCount, kCpuModel, kMemorySize, kLeftovers}) {
      if (!setup_.source.varied.contains(dimension) ||
          absl::StrContains(request_.vary(), NameOf(dimension)))
        continue;
      session_.Hold(dimension, "");
      held.push_back(NameOf(dimension));
    }
    if (held.empty()) return absl::OkStatus();
    setup_.notes.push_back(absl::StrCat(
        "the command compiles for the machine that it runs on, so these vary only if named: ",
        absl::StrJoin(held, ", ")));
    for (int index = 0; index < count() && !AllAgree(setup_.rules, runs_); ++index) {
      if (const RunRequest wanted = RequestFor(index);
          wanted.conditions != runs_[index]->conditions)
        RETURN_IF_ERROR(RunAgain(index, wanted));
    }
    return absl::OkStatus();
  }

  absl::Status RunAgain(int index, RunRequest request) {
    request.echoes = false;
    request.directives.deadline = 0;
    ASSIGN_OR_RETURN(const std::vector<Run> again, session_.RunAll({&request, 1}));
    requests_[index] = std::move(request);
    runs_[index] = again[0];
    setup_.rules.Reconcile(runs_);
    return absl::OkStatus();
  }

  // Runs the command once more, over what the first run left. Most of its work may then be skipped,
  // so this run becomes one of the check's only if it changes an output.
  absl::Status TryLeftovers() {
    constexpr Dimension kLeftovers = Dimension::kLeftovers;
    if (!setup_.source.varied.contains(kLeftovers) || request_.first_run() != 0 ||
        count() <= std::ssize(setup_.source.repeats))
      return absl::OkStatus();
    if (!runs_[0]->succeeded() || !AllAgree(setup_.rules, runs_)) {
      session_.Hold(kLeftovers, "");
      return absl::OkStatus();
    }
    if (session_.TimeLeft() < absl::Seconds(2 * runs_[0]->seconds) * kMargin) {
      session_.Hold(kLeftovers, "the budget had no room for it");
      return absl::OkStatus();
    }
    RunRequest request{.job = setup_.job,
                       .conditions = runs_[0]->conditions.With(kLeftovers, kAfterEarlierRun),
                       .directives = requests_[0].directives,
                       .earlier = runs_[0]};
    session_.Announce(v1::Progress::RUNNING, "running the command over its own results", 0);
    ASSIGN_OR_RETURN(const std::vector<Run> later, session_.RunAll({&request, 1}));
    if (!later[0]->succeeded()) {
      session_.Hold(kLeftovers, "the command fails where it has run before");
      return absl::OkStatus();
    }
    const Outputs before = setup_.rules.Select(*runs_[0]);
    if (std::ranges::any_of(setup_.rules.Select(*later[0]), [&](const auto& entry) {
          const auto same = before.find(entry.first);
          return same != before.end() && !same->second.file.SameAs(entry.second.file);
        })) {
      request.earlier = nullptr;
      requests_.push_back(std::move(request));
      runs_.push_back(later[0]);
    }
    return absl::OkStatus();
  }

  // The first two runs take opposite orders at a file only if jobs waited there in both. One run
  // may have found a race that the other did not come to.
  absl::Status OrderFirstRunsAlike() {
    while (AllAgree(setup_.rules, runs_) && runs_[0]->jobs_were_free && runs_[1]->jobs_were_free &&
           runs_[0]->contested_files != runs_[1]->contested_files) {
      const int stale = runs_[0]->contested_files < runs_[1]->contested_files ? 0 : 1;
      RETURN_IF_ERROR(RunAgain(stale, requests_[stale]));
    }
    return absl::OkStatus();
  }

  // A check of two runs has none in which threads are free. If taking turns kept the threads from
  // sharing their work, the two would show less than running the command again by hand.
  absl::Status FreeStarvedThreads() {
    if (count() != 2 || request_.first_run() != 0 || !setup_.source.repeats.empty() ||
        !runs_[1]->starved_threads || !AllAgree(setup_.rules, runs_))
      return absl::OkStatus();
    const std::string_view reason = "one thread may have done the work of others in both runs";
    if (session_.TimeLeft() < absl::Seconds(runs_[1]->seconds) * kMargin) {
      gaps_.push_back(HidingGap(Gap::UNCONTROLLED_PROGRAM,
                                absl::StrCat(reason, ", and the budget had no room for a third"),
                                "give the check a larger --budget"));
      return absl::OkStatus();
    }
    setup_.notes.push_back(absl::StrCat(reason, ", so a third left the threads to the system"));
    return RunUpTo(planned_ = 3);
  }

  void PlanRunsThatProbesWant() {
    const RunTrace& trace = runs_[0]->trace;
    for (int node = 0; node < trace.node_count(); ++node) {
      if (const Manifest* probe = CompilerProbe(trace, node))
        planned_ = std::max(planned_, static_cast<int>(probe->least_runs));
    }
  }

  // If only one run has succeeded, no outputs have been compared yet.
  bool WantsMoreRuns() const {
    return std::ranges::count_if(runs_, &RunRecord::succeeded) == 1 || request_.runs() != 0 ||
           request_.all_runs() || !setup_.source.repeats.empty() || AllAgree(setup_.rules, runs_);
  }

  absl::Status MakePlannedRuns() {
    while (count() < planned_ && WantsMoreRuns())
      RETURN_IF_ERROR(RunUpTo(
          request_.runs() != 0 ? planned_ : std::min(count() + session_.width(), planned_)));
    return absl::OkStatus();
  }

  // Keeps those of the first two runs that can stand for ordinary ones. If the aged run differs, it
  // is dropped, and an ordinary one shows whether the files' times were the reason.
  absl::Status RunBesidePlainRun(const AwaitOutputs& await_outputs) {
    std::vector<RunRequest> requests = {RequestFor(0), RequestFor(1)};
    requests[1].conditions[Dimension::kFileTime] = setup_.source.Varied(Dimension::kFileTime, 1);
    requests[1].ages_all_inputs = true;
    for (RunRequest& request : requests) request.tentative = true;
    absl::StatusOr<std::vector<Run>> runs = session_.RunAll(requests);
    ASSIGN_OR_RETURN(const std::vector<std::string> outputs, await_outputs());
    setup_.rules = OutputRules(setup_.job->directory, outputs, {});
    const auto stayed_inside = [](const Run& run) {
      return run->succeeded() && run->trace.faults.empty() && run->trace.called.empty();
    };
    for (RunRequest& request : requests) request.tentative = false;
    if (!runs.ok() || !std::ranges::all_of(*runs, stayed_inside)) runs = session_.RunAll(requests);
    RETURN_IF_ERROR(runs.status());
    const size_t kept = AllAgree(setup_.rules, *runs) ? 2 : 1;
    runs_.assign(runs->begin(), runs->begin() + static_cast<ptrdiff_t>(kept));
    requests_.assign(requests.begin(), requests.begin() + static_cast<ptrdiff_t>(kept));
    return absl::OkStatus();
  }

  absl::Status MakeFirstRuns() {
    if (request_.budget_ms() == 0) return RunUpTo(std::clamp(session_.width(), 2, planned_));
    while (count() < 2) {
      const int batch = std::min(session_.width(), 2 - count());
      const absl::Duration share = session_.TimeLeft() * batch / (2 - count());
      const absl::Status status = RunUpTo(count() + batch, share * kShareForStartingTests);
      if (!status.ok() && session_.TimeLeft() <= absl::ZeroDuration())
        return absl::DeadlineExceededError(
            absl::StrCat(status.message(), " before two runs had ended"));
      RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  // Hides the up-to-date targets and warm caches that the first run used, and if there are any,
  // begins the runs anew. See redo/cold_start.h.
  absl::Status StartCold() {
    if (!runs_[0]->succeeded()) return absl::OkStatus();
    const absl::Duration length = absl::Seconds(runs_[0]->seconds);
    const LocalRunner* local = session_.local_runner();
    const redo::ColdSearch search{
        .runner = session_,
        .request = RequestFor(0),
        .find_suspects =
            [&](const RunRecord& run) {
              std::vector<redo::Suspect> suspects = redo::FindUpToDateTargets(run);
              std::ranges::move(redo::FindReusedFiles(run), std::back_inserter(suspects));
              return suspects;
            },
        .can_hide =
            [&](const std::string& path) { return local != nullptr && local->CanHide(path); },
        .restart = std::bind_front(&Detector::Restart, this),
        // A trial run that redoes work becomes the first run, so there must be time for two.
        .has_time = [&] { return session_.TimeLeft() > 2 * length * kMargin; },
        .before_trial =
            [&] {
              session_.Announce(v1::Progress::RUNNING, "hiding up-to-date files and caches", 0);
            },
        .allowed_gaps = setup_.allowed_gaps};
    ASSIGN_OR_RETURN(redo::ColdStart cold,
                     redo::FindColdStart(search, runs_[0], AllAgree(setup_.rules, runs_)));
    gaps_ = std::move(cold.gaps);
    std::ranges::move(cold.notes, std::back_inserter(setup_.notes));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Restart(const std::set<std::string>& hidden, const Run& first) {
    setup_.hidden = hidden;
    runs_ = {first};
    requests_ = {RequestFor(0)};
    RETURN_IF_ERROR(MakeFirstRuns());
    return AllAgree(setup_.rules, runs_);
  }

  absl::Status FitBudget() {
    const absl::Duration length = absl::Seconds(std::max(runs_[0]->seconds, runs_[1]->seconds));
    while (count() < planned_ && session_.TimeLeft() > length * kMargin && WantsMoreRuns()) {
      const absl::Status status = RunUpTo(std::min(count() + session_.width(), planned_));
      if (session_.TimeLeft() > absl::ZeroDuration()) RETURN_IF_ERROR(status);
    }
    if (count() < planned_ && WantsMoreRuns())
      setup_.notes.push_back(absl::StrCat("the budget held ", count(), " of ", planned_, " runs"));
    return absl::OkStatus();
  }

  const v1::CheckRequest& request_;
  Session& session_;
  Setup& setup_;
  int planned_;
  std::vector<RunRequest> requests_;
  std::vector<Run> runs_;
  std::vector<Gap> gaps_;
};

}  // namespace

absl::StatusOr<Detection> Detect(const v1::CheckRequest& request, Session& session,
                                 const AwaitOutputs& await_outputs) {
  return Detector(request, session).Detect(await_outputs);
}

}  // namespace lockstep::engine
