// Shrinks the input of a finding, for `lockstep reduce`.
//
// An Oracle (oracle.h) says whether a candidate still has the finding. Runs see the candidate in
// place of the input, so the user's file is never changed. The steps are:
//
// 1. Calibrate the oracle on the original input.
// 2. Shrink the input with the language's own reducer (reducers.h), and then line by line
//    (minimize.h). Each candidate gets only a quick test, from the traces of a few runs.
// 3. Confirm the smallest candidate with a full explanation. If that names another stage or cause,
//    fall back on a larger candidate.
// 4. Remove the passes that the command does not need, and confirm again.
// 5. For a compile inside a Python process, save the IR that goes into the stage (saved_ir.h).

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "compiler_core/engine.h"
#include "compiler_core/probes/pipelines/passes.h"
#include "compiler_core/workflows/reduce/oracle.h"
#include "compiler_core/workflows/reduce/reducers.h"
#include "compiler_core/workflows/reduce/saved_ir.h"
#include "compiler_core/workflows/reduce/trial_meter.h"
#include "compiler_core/workflows/targets/requests.h"

namespace lockstep::engine {
namespace {

constexpr uintmax_t kLargestInput = 256 << 20;

class Shrinker {
 public:
  Shrinker(const ReduceRequest& request, Session& session, Oracle& oracle, TrialMeter& meter)
      : request_(request),
        session_(session),
        oracle_(oracle),
        meter_(meter),
        deadline_(absl::Now() + request.budget) {}

  absl::StatusOr<Reduction> Shrink() && {
    Candidate original{.command = oracle_.WholeCommand()};
    if (!request_.input.empty()) {
      ASSIGN_OR_RETURN(original.content, ReadInput());
    }
    session_.Announce(v1::Progress::EXPLAINING, "looking for the finding", 0);
    RETURN_IF_ERROR(oracle_.Calibrate(original));
    accepted_ = {original};
    if (!request_.input.empty()) {
      meter_.Begin(original.content, deadline_);
      ShrinkInput();
      meter_.End();
      if (!absl::IsCancelled(failure_)) RETURN_IF_ERROR(failure_);
      if (failure_.ok()) failure_ = Confirm();
    }
    if (failure_.ok() && !request_.finding.variants().empty() && !oracle_.conditions().empty())
      failure_ = AddSavedIr();
    if (!absl::IsCancelled(failure_) || request_.input.empty()) RETURN_IF_ERROR(failure_);
    if (!failure_.ok())
      reduction_.notes.emplace_back("it was interrupted; this is the smallest so far");
    reduction_.input = accepted_.back().content;
    reduction_.command = accepted_.back().command;
    return std::move(reduction_);
  }

 private:
  absl::StatusOr<std::string> ReadInput() const {
    std::error_code error;
    if (std::filesystem::file_size(request_.input, error) > kLargestInput)
      return absl::InvalidArgumentError(
          absl::StrCat(request_.input, " is no plain file of up to 256 MiB"));
    if (!session_.local_runner()->IsPrivate(request_.input))
      return absl::InvalidArgumentError(
          absl::StrCat(request_.input,
                       " lies outside the tree, where no run can be given another in its place"));
    return ReadFile(request_.input);
  }

  bool IsOver() const { return !failure_.ok() || absl::Now() > deadline_; }

  bool Try(const Candidate& candidate) {
    if (IsOver()) return false;
    const auto [answer, is_new] =
        answers_.try_emplace({DigestContent(candidate.content).low, candidate.command}, false);
    if (!is_new) return answer->second;
    ++reduction_.trials;
    const absl::StatusOr<bool> shows = oracle_.Shows(candidate);
    failure_ = shows.status();
    answer->second = shows.value_or(false);
    if (answer->second && candidate.content.size() <= accepted_.back().content.size())
      Accept(candidate);
    meter_.Count(accepted_.back().content);
    return answer->second;
  }

  // Earlier candidates are kept to fall back on. Each is at most half the size of the one before
  // it, so together they take little memory.
  void Accept(const Candidate& candidate) {
    const size_t count = accepted_.size();
    if (count > 1 && 2 * accepted_.back().content.size() > accepted_[count - 2].content.size())
      accepted_.pop_back();
    accepted_.push_back(candidate);
  }

  std::string Program() const {
    const Setup& setup = session_.setup();
    Variables variables = setup.job->set;
    variables.insert(setup.runner.variables.begin(), setup.runner.variables.end());
    return FindProgram(setup.job->command[0], variables["PATH"], setup.job->directory);
  }

  void ShrinkInput() {
    const std::vector<std::string> command = accepted_[0].command;
    const auto holds = [&](const std::string& content) { return Try({content, command}); };
    if (holds("")) {
      reduction_.notes.emplace_back("even an empty input shows the finding");
      return;
    }
    // The input gets a plain name, since the reducer puts it into command lines.
    const std::string name = "input" + std::filesystem::path(request_.input).extension().string();
    const Variables variables = ParseVariables(
        std::vector(request_.check.environment().begin(), request_.check.environment().end()));
    if (const Manifest::Reducer* reducer = ReducerFor(name)) {
      const absl::Status status =
          RunReducer(*reducer, Program(), session_.local_runner()->scratch() + "/reducer", name,
                     accepted_[0].content, variables, holds, [&] { return IsOver(); });
      reduction_.notes.push_back(
          status.ok() ? absl::StrCat("shrunk by ", reducer->command[0])
                      : absl::StrCat(status.message(), ", so lines were dropped instead"));
    }
    if (const std::string text = accepted_.back().content; !absl::StrContains(text, '\0'))
      MinimizeLines(text, holds, [&] { return IsOver(); });
    if (failure_.ok() && IsOver())
      reduction_.notes.emplace_back("the budget ran out; it may shrink further");
  }

  // Steps 3 and 4. The quick test can accept a candidate that has a different defect.
  absl::Status Confirm() {
    session_.Announce(v1::Progress::EXPLAINING, "confirming the stage and the cause", 0);
    for (bool confirmed = false;; accepted_.pop_back()) {
      if (accepted_.empty())
        return absl::FailedPreconditionError(
            "even the whole input does not give that stage and cause again");
      ASSIGN_OR_RETURN(confirmed, oracle_.Confirm(accepted_.back(), reduction_));
      if (confirmed) break;
      if (accepted_.size() > 1)
        reduction_.notes.emplace_back(
            "a smaller input had another stage or cause, and was dropped");
    }
    const Candidate whole = accepted_.back();
    if (whole.command.empty()) return absl::OkStatus();
    const Candidate cut{whole.content, CutPasses(whole.command, Program(), MinimizePipeline,
                                                 [&](const std::vector<std::string>& command) {
                                                   return Try({whole.content, command});
                                                 })};
    accepted_ = {whole};
    RETURN_IF_ERROR(failure_);
    if (cut == whole) return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool confirmed, oracle_.Confirm(cut, reduction_));
    if (confirmed) accepted_ = {cut};
    return absl::OkStatus();
  }

  absl::Status AddSavedIr() {
    session_.Announce(v1::Progress::EXPLAINING, "saving the IR before the stage", 0);
    ASSIGN_OR_RETURN(const std::shared_ptr<const Job> job,
                     JobFor(accepted_.back(), session_, request_));
    return SaveIr(session_, *job, oracle_, request_.finding, reduction_);
  }

  const ReduceRequest& request_;
  Session& session_;
  Oracle& oracle_;
  TrialMeter& meter_;
  const absl::Time deadline_;
  // The original comes first, and the smallest last.
  std::vector<Candidate> accepted_;
  std::map<std::pair<uint64_t, std::vector<std::string>>, bool> answers_;
  absl::Status failure_;
  Reduction reduction_;
};

}  // namespace

absl::StatusOr<Reduction> Reduce(const ReduceRequest& request, CheckSink& sink,
                                 const std::atomic<bool>& cancelled) {
  ASSIGN_OR_RETURN(const std::vector<v1::CheckRequest> parts, SplitByTarget(request.check));
  TrialMeter meter(std::bind_front(&CheckSink::Report, &sink));
  ProgressSink runs(std::bind_front(&TrialMeter::Pass, &meter));
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                   Session::Start(parts[0], runs, cancelled));
  const std::unique_ptr<Oracle> oracle = TakesWholeChecks(request.finding.kind())
                                             ? NewCheckOracle(*session, request, runs, cancelled)
                                             : NewRunOracle(*session, request);
  return Shrinker(request, *session, *oracle, meter).Shrink();
}

}  // namespace lockstep::engine
