#pragma once

#include <atomic>
#include <map>
#include <set>

#include "ci/bot/builder.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

// The bot's main loop. All work is stored in BotState before it is done, and marked there
// afterwards, and each step is safe to repeat. So the process may be killed at any time.
class Bot {
 public:
  Bot(const BotConfig& config, Forge& forge, BotState& state, Builder& builder, const Log& log)
      : config_(config), forge_(forge), state_(state), builder_(builder), log_(log) {}

  // Handles a webhook delivery, which it only records for Step. Any thread may call it.
  HttpMessage Receive(const HttpMessage& delivery);

  // Does one round of work: polls if that is due, answers new comments, reacts to pushes, and
  // advances the open builds.
  absl::Status Step(const std::atomic<bool>& stopped);

 private:
  // Each kind of work backs off separately after a failure, so that it does not hold up the others.
  enum class Work : uint8_t { kPoll, kAnswer, kFollow, kBuild };

  struct Pause {
    absl::Time until;
    absl::Duration length;
  };

  absl::Status Poll(const std::string& repository);
  absl::Status Answer(const Comment& comment);
  absl::Status Follow(const Thread& thread);
  absl::Status EndBuilds(const Thread& thread, std::string_view spared_commit,
                         const std::string& summary);
  absl::Status Advance(const Build& build);
  absl::Status Announce(const Build& build);
  absl::Status Publish(const Build& build);
  // Runs `work`, unless this kind of work on the pull request is still backing off. Returns whether
  // it ran and succeeded.
  bool Try(Work kind, const Thread& thread, absl::FunctionRef<absl::Status()> work);
  // Logs a permanent failure and turns it into success, so that it is not retried. Temporary
  // failures are returned.
  absl::Status Tolerate(const Thread& thread, absl::Status status) const;

  const BotConfig& config_;
  Forge& forge_;
  BotState& state_;
  Builder& builder_;
  const Log& log_;
  absl::Time polled_ = absl::InfinitePast();
  std::map<std::pair<Work, Thread>, Pause> pauses_;
  absl::Mutex mutex_;
  std::set<Thread> changed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::ci
