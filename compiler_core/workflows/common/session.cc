#include "compiler_core/workflows/common/session.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace lockstep::engine {
namespace {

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
  read.job = std::move(job);
  std::unique_ptr<Session> owner(new Session(std::move(read), sink, cancelled,
                                             request.budget_ms() != 0
                                                 ? absl::Milliseconds(request.budget_ms())
                                                 : absl::InfiniteDuration()));
  Session& session = *owner;
  session.runner_ = substitutes.runner;
  if (session.runner_ == nullptr) RETURN_IF_ERROR(session.StartLocalRunner());
  session.lab_ = std::make_unique<explain::Lab>(session, session.setup_.source,
                                                std::bind_front(&Session::AnnounceBatch, &session));
  return owner;
}

absl::Status Session::StartLocalRunner() {
  setup_.runner.cancelled = [this] { return cancelled_ || TimeLeft() <= absl::ZeroDuration(); };
  setup_.runner.run_finished = [this] { Report(/*finished=*/1); };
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

void Session::AnnounceBatch(const std::string& purpose, int runs) {
  uint32_t done = 0;
  {
    const absl::MutexLock lock(mutex_);
    if (progress_.phase() == v1::Progress::EXPLAINING) done = progress_.done();
  }
  Announce(v1::Progress::EXPLAINING, purpose, static_cast<int>(done) + runs);
}

void Session::Report(int finished) {
  const absl::MutexLock lock(mutex_);
  const uint32_t done = progress_.done() + finished;
  progress_.set_done(progress_.total() != 0 ? std::min(done, progress_.total()) : done);
  sink_.Report(progress_);
}

binary::DifferenceOptions Session::HowToShowDifferences() const {
  const auto path = setup_.runner.variables.find("PATH");
  return {.search_path = path != setup_.runner.variables.end() ? path->second : "",
          .runtime_folder = local_runner_ ? local_runner_->runtime().folder : ""};
}

}  // namespace lockstep::engine
