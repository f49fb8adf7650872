#pragma once

#include <atomic>
#include <map>
#include <string>
#include <thread>

#include "base/log.h"
#include "ci/bot/config.h"
#include "ci/bot/state.h"
#include "client/transport/client.h"

namespace lockstep::ci {

// Runs each build on a thread of its own, and stores its outcome in BotState. Only one thread at a
// time may call it. When it is destroyed, the checks continue on the server, and the next Builder
// picks them up.
class Builder {
 public:
  Builder(const BotConfig& config, BotState& state, const client::Client& client,
          std::vector<std::string> environment, const Log& log)
      : config_(config),
        state_(state),
        client_(client),
        environment_(std::move(environment)),
        log_(log) {}

  // Starts the build, retries it, or ends it for taking too long, whichever is due.
  absl::Status Advance(const Build& build, Forge& forge);
  // Ends the build with this status, and cancels its checks.
  absl::Status End(const Build& build, const CommitStatus& status);
  // Stops the build's thread and forgets its attempt. Call it once the build has ended.
  void Release(const Build& build) { attempts_.erase(build.id); }

 private:
  struct Attempt {
    ~Attempt();
    void Note(std::string_view text);
    std::string LastWord();

    std::thread thread;
    std::atomic<bool> stopped = false;
    std::atomic<bool> is_running = false;
    absl::Time started = absl::InfinitePast();
    absl::Mutex mutex;
    std::string last_word ABSL_GUARDED_BY(mutex) = "it waited for other builds";
  };

  void Run(const Build& build, const GitAccess& git, Attempt& attempt);

  const BotConfig& config_;
  BotState& state_;
  const client::Client& client_;
  const std::vector<std::string> environment_;
  const Log& log_;
  std::map<int64_t, Attempt> attempts_;
};

}  // namespace lockstep::ci
