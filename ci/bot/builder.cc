#include "ci/bot/builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "ci/answers.h"
#include "ci/requests.h"

namespace lockstep::ci {

Builder::Attempt::~Attempt() {
  stopped = true;
  if (thread.joinable()) thread.join();
}

void Builder::Attempt::Note(std::string_view text) {
  const absl::MutexLock lock(mutex);
  if (!text.empty()) last_word = text;
}

std::string Builder::Attempt::LastWord() {
  const absl::MutexLock lock(mutex);
  return last_word;
}

absl::Status Builder::Advance(const Build& build, Forge& forge) {
  Attempt& attempt = attempts_[build.id];
  const absl::Duration age = absl::Now() - build.created;
  if (age > config_.timeout)
    return End(build,
               StatusOf(Outcome::kError, "timed out after " + absl::FormatDuration(config_.timeout),
                        "Last progress: " + attempt.LastWord()));
  const auto running = std::ranges::count_if(
      attempts_, [](const auto& each) { return each.second.is_running.load(); });
  if (attempt.is_running || std::cmp_greater_equal(running, config_.builds) ||
      absl::Now() - attempt.started < std::clamp(age / 4, absl::Seconds(1), absl::Minutes(5)))
    return absl::OkStatus();
  const absl::StatusOr<PullRequest> pull = forge.Pull(build.pin.thread);
  const absl::StatusOr<GitAccess> git =
      pull.ok() ? forge.Git(build.pin.thread, *pull) : pull.status();
  attempt.Note(git.status().message());
  if (absl::IsUnavailable(git.status())) return git.status();
  if (!git.ok())
    return End(build, StatusOf(Outcome::kError, "could not start", git.status().message()));
  if (attempt.thread.joinable()) attempt.thread.join();
  attempt.started = absl::Now();
  attempt.is_running = true;
  attempt.thread = std::thread(&Builder::Run, this, build, *git, std::ref(attempt));
  return absl::OkStatus();
}

void Builder::Run(const Build& build, const GitAccess& git, Attempt& attempt) {
  attempt.Note("it was fetching and sending the commit");
  const absl::StatusOr<CheckPair> pair = RunBuild(
      {.client = client_,
       .pin = build.pin,
       .variant = build.variant,
       .git = git,
       .environment = environment_,
       .stopped = attempt.stopped,
       .key = absl::StrCat("bot ", build.status.order, " ", build.id),
       .on_check =
           [&](int64_t check) {
             state_.AddCheck(build.id, check).IgnoreError();
             attempt.Note(absl::StrCat("the server had accepted check ", check));
             log_.Write("check submitted", {{"build", build.id}, {"check", check}});
           },
       .on_progress = [&](const v1::Progress& progress) { attempt.Note(progress.text()); }});
  absl::Status status = pair.status();
  if (!attempt.stopped && !client::IsPassing(status)) {
    status = state_.End(
        build.id, pair.ok()
                      ? StatusOf({*pair}, ProjectOf(build.pin).value_or(client::Project()).ci)
                      : StatusOf(Outcome::kError, "could not check", pair.status().message()));
  }
  if (!status.ok() && !attempt.stopped) {
    attempt.Note(status.message());
    log_.Write("build waits", {{"build", build.id}, {"reason", status.message()}});
  }
  attempt.is_running = false;
}

absl::Status Builder::End(const Build& build, const CommitStatus& status) {
  Release(build);
  ASSIGN_OR_RETURN(const std::vector<int64_t> checks, state_.ChecksOf(build.id));
  // Cancelling fails for a check that has already ended, which is harmless.
  for (const int64_t check : checks) client_.CancelCheck(check).IgnoreError();
  return state_.End(build.id, status);
}

}  // namespace lockstep::ci
