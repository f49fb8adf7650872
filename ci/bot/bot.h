#pragma once

#include <atomic>
#include <map>
#include <set>

#include "ci/bot/builder.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

// Answers commands in comments. It does nothing that its state does not name, and notes there what
// it has done, so that it may be killed at any time.
class Bot {
 public:
  Bot(const BotConfig& config, Forge& forge, BotState& state, Builder& builder, const Log& log)
      : config_(config), forge_(forge), state_(state), builder_(builder), log_(log) {}

  // Any thread may call it. It only stores.
  HttpMessage Receive(const HttpMessage& delivery);

  // Does what is due.
  absl::Status Step(const std::atomic<bool>& stopped);

 private:
  // One kind of work that fails must not hold up the others.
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
  // Unless the thread is waiting out an earlier failure. Returns whether it is done.
  bool Try(Work kind, const Thread& thread, absl::FunctionRef<absl::Status()> work);
  // Logs a failure that will not pass, and takes it for done.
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
