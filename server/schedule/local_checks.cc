#include "server/schedule/local_checks.h"

#include "base/status_macros.h"
#include "base/text.h"

namespace lockstep::server {
namespace {

// gRPC's synchronous API does not say when a client goes away; it has to be asked.
constexpr absl::Duration kClientPollInterval = absl::Milliseconds(50);
constexpr std::string_view kStopped = "the server was stopped";

void StreamEvents(RunningCheck& check, LocalChecks::Send send) {
  v1::CheckEvent event;
  event.set_started(check.id());
  for (bool connected = send(&event); connected && send(nullptr);) {
    RunningCheck::Update update = check.NextUpdate(kClientPollInterval);
    if (update.progress) {
      *event.mutable_progress() = *std::move(update.progress);
      connected = send(&event);
    }
    if (update.finished) {
      *event.mutable_finished() = check.Wait();
      send(&event);
      return;
    }
  }
  check.Cancel("the client went away");
}

}  // namespace

template <typename Request>
absl::Status LocalChecks::Perform(const Engine& engine, const Request& request, Send send) {
  {
    const absl::MutexLock lock(mutex_);
    if (stopping_) return absl::UnavailableError("the server is stopping");
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<RunningCheck> check,
                   RunningCheck::Start(engine, store_, request));
  {
    const absl::MutexLock lock(mutex_);
    if (stopping_) check->Cancel(kStopped);
    running_[check->id()] = check;
  }
  StreamEvents(*check, send);
  check->Wait();
  const absl::MutexLock lock(mutex_);
  // Erase by pointer and not by id, since the same check may already be running again, to be
  // explained.
  std::erase_if(running_, [&](const auto& entry) { return entry.second == check; });
  return absl::OkStatus();
}

absl::Status LocalChecks::Run(const v1::CheckRequest& request, Send send) {
  if (!request.needs().empty() || request.workers() + request.split_tests() + request.hosts() != 0)
    return absl::InvalidArgumentError(
        "--needs, --workers, --split-tests and --hosts need --server");
  return Perform(engine_, request, send);
}

// Uploaded sources are untrusted. A check that has a tree is therefore always explained in a
// worker's sandbox, even for a local caller.
absl::Status LocalChecks::Explain(const v1::ExplainCheckRequest& request, Send send) {
  const Engine engine{.validate =
                          [this](const v1::CheckRequest& again) {
                            return again.tree().empty() ? engine_.validate(again)
                                                        : absl::OkStatus();
                          },
                      .explain =
                          [this](const v1::Check& check, const v1::CheckRequest& again,
                                 engine::CheckSink& sink, const std::atomic<bool>& cancelled) {
                            if (again.tree().empty())
                              return engine_.explain(check, again, sink, cancelled);
                            const absl::StatusOr<v1::Check> explained =
                                dispatcher_.Explain(check, again, sink, cancelled);
                            if (explained.ok()) return *explained;
                            v1::Check failure = check;
                            failure.set_verdict(v1::Check::ERROR);
                            failure.set_summary(ValidUtf8(explained.status().message()));
                            return failure;
                          }};
  return Perform(engine, request, send);
}

bool LocalChecks::Cancel(int64_t id) {
  const absl::MutexLock lock(mutex_);
  const auto found = running_.find(id);
  if (found != running_.end()) found->second->Cancel("the check was interrupted");
  return found != running_.end();
}

bool LocalChecks::empty() {
  const absl::MutexLock lock(mutex_);
  return running_.empty();
}

void LocalChecks::Stop() {
  std::map<int64_t, std::shared_ptr<RunningCheck>> running;
  {
    const absl::MutexLock lock(mutex_);
    stopping_ = true;
    running = running_;
  }
  for (const auto& [id, check] : running) check->Cancel(kStopped);
  for (const auto& [id, check] : running) check->Wait();
}

}  // namespace lockstep::server
