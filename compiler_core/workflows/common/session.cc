#include "compiler_core/workflows/common/session.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/judge/observe.h"
#include "compiler_core/run/machine.h"

namespace lockstep::engine {
namespace {

constexpr absl::Duration kLongestSilence = absl::Seconds(4);
constexpr size_t kLongestEarlyDiff = 8 << 10;
// Experiments may each take this much longer, or twice as long, for the sake of exact repeats.
constexpr double kBearableSeconds = 3;

// Storing the result and removing the scratch files have to fit the budget too.
absl::Duration Reserve(absl::Duration budget) { return std::min(budget / 20, absl::Minutes(1)); }

void NoteSecrets(const RunTrace& trace, CheckSink& sink) {
  // Most processes share their environment with others.
  std::set<const std::vector<std::string>*> environments;
  std::set<std::string_view> variables;
  for (const Process& process : trace.processes) {
    if (process.environment != nullptr && environments.insert(process.environment.get()).second)
      variables.insert(process.environment->begin(), process.environment->end());
  }
  for (const std::string_view variable : variables) {
    if (IsSecretName(variable.substr(0, variable.find('='))))
      sink.NoteSecret(std::string(variable));
  }
}

}  // namespace

Session::Session(Setup setup, CheckSink& sink, const std::atomic<bool>& cancelled,
                 absl::Duration budget)
    : setup_(std::move(setup)),
      sink_(sink),
      cancelled_(cancelled),
      budget_(budget),
      deadline_(absl::Now() + budget - Reserve(budget)) {}

absl::StatusOr<std::unique_ptr<Session>> Session::Start(const v1::CheckRequest& request,
                                                        CheckSink& sink,
                                                        const std::atomic<bool>& cancelled,
                                                        const Substitutes& substitutes) {
  ASSIGN_OR_RETURN(Setup read, ReadRequest(request));
  auto job = std::make_shared<Job>(*read.job);
  job->inputs = substitutes.files;
  job->directives.additions = substitutes.additions;
  read.job = std::move(job);
  std::unique_ptr<Session> owner(new Session(std::move(read), sink, cancelled,
                                             request.budget_ms() != 0
                                                 ? absl::Milliseconds(request.budget_ms())
                                                 : absl::InfiniteDuration()));
  Session& session = *owner;
  session.runner_ = substitutes.runner;
  if (session.runner_ == nullptr) RETURN_IF_ERROR(session.StartLocalRunner());
  session.lab_ = std::make_unique<explain::Lab>(
      session, session.setup_.source, std::bind_front(&Session::AnnounceExperiments, &session));
  session.lab_->set_thorough(request.full_trace());
  for (const Dimension dimension : Dimensions(session.setup_.source.varied)) {
    if (const std::string why = WhyInvariable(dimension); !why.empty())
      session.Hold(dimension, why);
  }
  return owner;
}

absl::Status Session::StartLocalRunner() {
  setup_.runner.cancelled = [this] { return cancelled_ || TimeLeft() <= absl::ZeroDuration(); };
  setup_.runner.run_finished = [this] { Report(/*finished=*/1); };
  setup_.runner.on_news = std::bind_front(&Session::ReportNews, this);
  ASSIGN_OR_RETURN(local_runner_, LocalRunner::Create(setup_.runner));
  setup_.source.real_process_ids = !local_runner_->isolation().process_namespace;
  keeper_ = std::make_unique<ScratchKeeper>(*local_runner_, [this](const RunRecord& run) {
    std::map<std::string, uint64_t> digests;
    for (const auto& [name, output] : setup_.rules.Select(run))
      digests[name] = output.file.digest.low;
    return digests;
  });
  runner_ = keeper_.get();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Run>> Session::RunAll(std::span<const RunRequest> requests) {
  std::vector<RunRequest> cold(requests.begin(), requests.end());
  for (RunRequest& request : cold)
    request.hidden.insert(setup_.hidden.begin(), setup_.hidden.end());
  absl::StatusOr<std::vector<Run>> runs = runner_->RunAll(cold);
  for (const Run& run : runs.value_or(std::vector<Run>())) NoteSecrets(run->trace, sink_);
  if (!absl::IsCancelled(runs.status()) || cancelled_) return runs;
  return absl::DeadlineExceededError(
      absl::StrCat("the budget of ", absl::FormatDuration(budget_), " ran out"));
}

void Session::Hold(Dimension dimension, std::string_view why) {
  lab_->Hold(dimension);
  if (setup_.source.varied.erase(dimension) != 0 && !why.empty())
    setup_.notes.push_back(absl::StrCat(NameOf(dimension), " was not varied: ", why));
}

absl::Status Session::PrepareForExperiments(const explain::Evidence& evidence) {
  const std::span<const Run> runs = evidence.runs;
  const RunRecord& slowest = **std::ranges::max_element(runs, {}, &RunRecord::overlap_seconds);
  if (slowest.overlap_seconds == 0) return absl::OkStatus();
  if (slowest.overlap_seconds > std::max(kBearableSeconds, slowest.seconds)) {
    ASSIGN_OR_RETURN(
        const std::vector<Run> again,
        lab_->Try(evidence.job, {&runs[0]->conditions, 1}, "repeat identical conditions", 1));
    if (AllAgree(setup_.rules, std::array{runs[0], again[0]})) return absl::OkStatus();
  }
  local_runner_->OrderAllJobs();
  lab_->Forget();
  return absl::OkStatus();
}

void Session::Announce(v1::Progress::Phase phase, const std::string& text, int total) {
  {
    const absl::MutexLock lock(mutex_);
    if (progress_.phase() != phase || (phase == v1::Progress::RUNNING && progress_.text() != text))
      progress_.set_done(0);
    progress_.set_phase(phase);
    progress_.set_text(ValidUtf8(text));
    progress_.set_total(total);
  }
  Report(/*finished=*/0);
}

void Session::AnnounceExperiments(const std::string& purpose) {
  Announce(v1::Progress::EXPLAINING, purpose, /*total=*/0);
}

void Session::AnnounceVerdict(const v1::Check& check) {
  v1::Progress progress;
  progress.set_phase(v1::Progress::EXPLAINING);
  v1::Check& decided = *progress.mutable_decided();
  decided.set_verdict(check.verdict());
  decided.set_summary(check.summary());
  if (!check.findings().empty()) {
    const v1::Finding& first = check.findings(0);
    v1::Finding& brief = *decided.add_findings();
    brief.set_unit(first.unit());
    brief.set_tool(first.tool());
    brief.set_stage(first.stage());
    *brief.mutable_differences() = first.differences();
    *brief.mutable_snapshots() = first.snapshots();
    // Cut at the end of a line, so that no secret is left half there.
    brief.set_diff(first.diff().substr(0, first.diff().rfind('\n', kLongestEarlyDiff) + 1));
  }
  sink_.Report(progress);
}

void Session::Report(int finished) {
  const absl::MutexLock lock(mutex_);
  const uint32_t done = progress_.done() + finished;
  progress_.set_done(progress_.total() != 0 ? std::min(done, progress_.total()) : done);
  progress_.clear_units();
  progress_.clear_tests();
  sink_.Report(progress_);
}

void Session::ReportNews(const RunNews& news) {
  for (const std::string& secret : news.secrets) sink_.NoteSecret(secret);
  const absl::MutexLock lock(mutex_);
  progress_.set_units(std::max<uint32_t>(progress_.units(), news.units));
  progress_.set_tests(std::max<uint32_t>(progress_.tests(), news.tests));
  const absl::Time now = absl::Now();
  if (news.output.empty() && now < next_news_) return;
  // A server stores every event, so they get rarer as the check goes on.
  next_news_ = now + std::min((now - start_) / 8, kLongestSilence);
  v1::Progress progress = progress_;
  progress.set_output(ValidUtf8(news.output));
  sink_.Report(progress);
}

binary::DifferenceOptions Session::HowToShowDifferences() const {
  const auto path = setup_.runner.variables.find("PATH");
  return {.search_path = path != setup_.runner.variables.end() ? path->second : "",
          .runtime_folder = local_runner_ ? local_runner_->runtime().folder : ""};
}

}  // namespace lockstep::engine
