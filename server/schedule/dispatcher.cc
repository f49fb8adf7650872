#include "server/schedule/dispatcher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/engine.h"
#include "proto/messages.h"
#include "server/store/tokens.h"

namespace lockstep::server {

void CopyTrustedFields(const v1::Check& outline, v1::Check& check) {
  check.set_id(outline.id());
  check.set_submitter(outline.submitter());
  check.set_suite(outline.suite());
  check.set_started_at(outline.started_at());
  check.set_started_micros(outline.started_micros());
  check.set_directory(outline.directory());
  check.set_root(outline.root());
  check.set_imported(false);
  *check.mutable_command() = outline.command();
  // Only the worker knows which up-to-date files and warm caches it had to hide.
  auto hidden = check.request().hidden();
  *check.mutable_request() = outline.request();
  if (!hidden.empty()) *check.mutable_request()->mutable_hidden() = std::move(hidden);
}

bool Dispatcher::ExpectsWorkers() {
  const v1::Tokens tokens = ListTokens(store_).value_or(v1::Tokens());
  return config_.slurm || config_.tasks == 0U || queue_.HasSeenOtherWorkers() ||
         std::ranges::any_of(tokens.tokens(), [](const v1::Token& token) {
           return token.role() == v1::Token::WORKER && !token.revoked();
         });
}

absl::StatusOr<v1::Check> Dispatcher::ValidatedCheck(const v1::TaskReport& report) {
  v1::Check check = report.check();
  if (!report.check_blob().empty()) {
    ASSIGN_OR_RETURN(const std::string bytes, store_.ReadWholeBlob(report.check_blob()));
    if (!check.ParseFromString(bytes)) check.Clear();
  }
  if (!IsSound(check)) return absl::InternalError("the worker sent no finished check");
  const std::set<std::string> blobs = BlobsOf(check);
  ASSIGN_OR_RETURN(const std::vector<std::string> missing,
                   store_.ClaimBlobs(std::vector(blobs.begin(), blobs.end())));
  if (!missing.empty())
    return absl::InternalError(absl::StrCat("the worker did not send the blob ", missing[0]));
  return check;
}

absl::StatusOr<std::vector<v1::Check>> Dispatcher::RunTasks(const v1::Check& outline, Batch batch,
                                                            engine::CheckSink& sink,
                                                            const std::atomic<bool>& cancelled) {
  const size_t count = batch.tasks.size();
  const bool explains = batch.tasks[0].has_explain();
  batch.check = outline.id();
  batch.submitter = outline.submitter();
  batch.command = ShellQuote(std::vector(outline.command().begin(), outline.command().end()));
  batch.patient = ExpectsWorkers();
  const auto listen = [&](size_t task, const v1::TaskReport& report) {
    for (v1::Progress progress : report.progress()) {
      if (count > 1)
        progress.set_text(absl::StrCat(progress.text(), " (part ", task + 1, " of ", count, ")"));
      sink.Report(progress);
    }
    if (report.state() != v1::TaskReport::DECIDED || count > 1 || explains) return;
    if (absl::StatusOr<v1::Check> early = ValidatedCheck(report); early.ok()) {
      CopyTrustedFields(outline, *early);
      sink.Decided(*early).IgnoreError();
    }
  };
  ASSIGN_OR_RETURN(const std::vector<Queue::Outcome> outcomes,
                   queue_.Run(std::move(batch), listen, [&] { return cancelled.load(); }));
  std::vector<v1::Check> checks;
  for (const auto& [report, worker] : outcomes) {
    ASSIGN_OR_RETURN(v1::Check check, ValidatedCheck(report));
    CopyTrustedFields(outline, check);
    if (!explains) {
      check.clear_workers();
      check.add_workers(worker);
      for (v1::Run& run : *check.mutable_runs()) run.set_worker(worker);
    }
    checks.push_back(std::move(check));
  }
  return checks;
}

absl::StatusOr<v1::Check> Dispatcher::Run(const v1::Check& outline, const v1::CheckRequest& request,
                                          engine::CheckSink& sink,
                                          const std::atomic<bool>& cancelled) {
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(std::vector<v1::CheckRequest> requests, engine::SplitIntoParts(request));
  Batch batch{.placement = request.hosts() != 0 ? Batch::Placement::kDifferentHosts
                                                : Batch::Placement::kSameKindOfWorker};
  for (v1::CheckRequest& part : requests) {
    part.set_now(absl::ToUnixSeconds(start));
    *batch.tasks.emplace_back().mutable_request() = std::move(part);
  }
  ASSIGN_OR_RETURN(std::vector<v1::Check> parts,
                   RunTasks(outline, std::move(batch), sink, cancelled));
  if (parts.size() == 1) return std::move(parts[0]);

  const auto read_blob = [&](const std::string& id) { return store_.ReadWholeBlob(id); };
  ASSIGN_OR_RETURN(v1::Check whole, engine::MergeParts(request, parts, read_blob, sink));
  whole.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  if (request.workers() == 0 || request.no_explain() || whole.verdict() == v1::Check::ERROR ||
      std::ranges::none_of(whole.findings(), &v1::Finding::pending))
    return whole;
  sink.Decided(whole).IgnoreError();
  return Explain(whole, request, sink, cancelled);
}

absl::StatusOr<v1::Check> Dispatcher::Explain(const v1::Check& check,
                                              const v1::CheckRequest& request,
                                              engine::CheckSink& sink,
                                              const std::atomic<bool>& cancelled) {
  if (std::ranges::none_of(check.findings(), &v1::Finding::pending)) return check;
  Batch batch;
  v1::Task& task = batch.tasks.emplace_back();
  *task.mutable_request() = request;
  *task.mutable_explain() = check;
  ASSIGN_OR_RETURN(std::vector<v1::Check> results,
                   RunTasks(check, std::move(batch), sink, cancelled));
  if (results[0].verdict() != check.verdict()) return absl::UnknownError(results[0].summary());
  return std::move(results[0]);
}

}  // namespace lockstep::server
