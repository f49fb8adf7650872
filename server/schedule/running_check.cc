#include "server/schedule/running_check.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/masking.h"
#include "proto/messages.h"

namespace lockstep::server {

absl::StatusOr<std::unique_ptr<RunningCheck>> RunningCheck::Start(const Engine& engine,
                                                                  Store& store,
                                                                  const v1::CheckRequest& request) {
  if (const absl::Status refusal = engine.validate(request); !refusal.ok()) {
    return absl::InvalidArgumentError(refusal.message());
  }
  v1::Check outline = StoredOutline(request);
  ASSIGN_OR_RETURN(std::unique_ptr<Recording> recording, Recording::Begin(store, outline));
  std::unique_ptr<RunningCheck> check(new RunningCheck(std::move(recording), std::move(outline)));
  check->thread_ = std::thread([&self = *check, engine, request] {
    self.Run([&] { return engine.run(request, self, self.cancelled_); }, /*store_errors=*/true);
  });
  return check;
}

absl::StatusOr<std::unique_ptr<RunningCheck>> RunningCheck::Start(
    const Engine& engine, Store& store, const v1::ExplainCheckRequest& request) {
  v1::Check stored;
  ASSIGN_OR_RETURN(std::unique_ptr<Recording> recording,
                   Recording::Reopen(store, request.id(), stored));
  v1::CheckRequest again = stored.request();
  *again.mutable_environment() = request.environment();
  again.set_standard_input(request.standard_input());
  again.clear_standard_input_withheld();
  again.set_jobs(request.jobs());
  again.set_budget_ms(request.budget_ms());
  again.set_seed(stored.seed());
  if (std::ranges::any_of(stored.findings(), &v1::Finding::pending)) {
    if (const absl::Status refusal = engine.validate(again); !refusal.ok())
      return absl::FailedPreconditionError(refusal.message());
  }
  std::unique_ptr<RunningCheck> check(new RunningCheck(std::move(recording), Outline(again)));
  check->thread_ = std::thread([&self = *check, engine, stored = std::move(stored), again] {
    self.Run([&] { return engine.explain(stored, again, self, self.cancelled_); },
             /*store_errors=*/false);
  });
  return check;
}

RunningCheck::RunningCheck(std::unique_ptr<Recording> recording, v1::Check outline)
    : recording_(std::move(recording)), id_(recording_->id()), outline_(std::move(outline)) {}

RunningCheck::~RunningCheck() {
  // There is no thread if creating it threw.
  if (thread_.joinable()) thread_.join();
}

void RunningCheck::Cancel(std::string_view reason) {
  const absl::MutexLock lock(mutex_);
  if (!cancelled_.exchange(true)) cancel_reason_ = reason;
}

bool RunningCheck::HasUpdate() const { return finished_ || progress_.has_value(); }

RunningCheck::Update RunningCheck::NextUpdate(absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(this, &RunningCheck::HasUpdate), timeout);
  return {std::exchange(progress_, std::nullopt), finished_};
}

const v1::Check& RunningCheck::Wait() {
  const absl::MutexLock lock(mutex_, absl::Condition(&finished_));
  return result_;
}

void RunningCheck::Report(const v1::Progress& progress) {
  const absl::MutexLock lock(mutex_);
  // A later event replaces one that has not been fetched, but keeps what is sent only once.
  v1::Progress earlier = std::exchange(progress_, progress).value_or(v1::Progress());
  progress_->mutable_output()->insert(0, earlier.output());
  if (earlier.has_decided()) progress_->mutable_decided()->Swap(earlier.mutable_decided());
}

absl::StatusOr<std::string> RunningCheck::Keep(std::string_view content) {
  return recording_->Keep(content);
}

absl::Status RunningCheck::Decided(const v1::Check& check) {
  v1::Check numbered = check;
  numbered.set_id(id_);
  RETURN_IF_ERROR(recording_->Save(numbered, /*finished=*/false));
  const absl::MutexLock lock(mutex_);
  decided_ = std::move(numbered);
  return absl::OkStatus();
}

v1::Check RunningCheck::Failure(std::string_view reason) const {
  v1::Check check = outline_;
  check.set_id(id_);
  check.set_verdict(v1::Check::ERROR);
  check.set_summary(ValidUtf8(reason));
  return check;
}

void RunningCheck::Run(const std::function<v1::Check()>& work, bool store_errors) {
  v1::Check check;
  try {
    check = work();
  } catch (const std::exception& error) {
    // The standard library throws when memory or threads run out. Other checks should go on.
    Cancel(absl::StrCat("internal error: ", ValidUtf8(error.what())));
    check = Failure("");
  }
  check.set_id(id_);
  if (cancelled_) {
    const absl::MutexLock lock(mutex_);
    // A failing verdict is already proved by its stored runs. Keep it; it can be explained later.
    if (decided_ && !RunsAgreed(decided_->verdict())) {
      decided_->set_seconds(check.seconds());
      check = *std::move(decided_);
      check.add_notes(absl::StrCat(cancel_reason_, " after the verdict"));
    } else {
      check.set_verdict(v1::Check::ERROR);
      check.set_summary(cancel_reason_);
    }
  } else if (check.verdict() == v1::Check::VERDICT_UNSPECIFIED) {
    check = Failure("internal error: the check ended without a verdict");
  }
  // The client will repeat the request with its standard input, and only that second check belongs
  // in the history.
  const bool is_discarded = store_errors && LacksStandardInput(check) && recording_->Discard().ok();
  if (is_discarded) check.clear_id();
  const bool wanted = !is_discarded && (store_errors || check.verdict() != v1::Check::ERROR);
  const absl::Status saved = wanted ? recording_->Save(check, /*finished=*/true) : absl::OkStatus();
  if (!saved.ok()) {
    check = Failure(saved.message());
    // If this fails too, the check stays unfinished, which never reads as a pass.
    if (store_errors) recording_->SaveFailure(check).IgnoreError();
  }
  recording_.reset();
  result_ = std::move(check);
  const absl::MutexLock lock(mutex_);
  finished_ = true;
}

}  // namespace lockstep::server
