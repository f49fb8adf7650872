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

// Takes builds to their ending in the state, each on a thread of its own. For one thread at a time.
// When it is destroyed, their checks go on, and the next builder takes them up.
class Builder {
 public:
  Builder(const BotConfig& config, BotState& state, const client::Client& client,
          std::vector<std::string> environment, const Log& log)
      : config_(config),
        state_(state),
        client_(client),
        environment_(std::move(environment)),
        log_(log) {}

  // Starts it, starts it again, or ends it for taking too long, as is due.
  absl::Status Advance(const Build& build, Forge& forge);
  // Ends it now, and cancels its checks.
  absl::Status End(const Build& build, const CommitStatus& status);
  // For one that has ended.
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
