#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

// docs/ci.md describes each setting. Paths are absolute.
struct BotConfig {
  std::string forge;
  ForgeSettings access;
  std::vector<std::string> repositories;
  std::string server;
  std::string state;
  std::string listen;
  std::string certificate;
  std::string key;
  absl::Duration poll = absl::Minutes(1);
  absl::Duration timeout = absl::Hours(12);
  uint64_t builds = 16;
};

// `path` is absolute.
absl::StatusOr<BotConfig> LoadBotConfig(const std::string& path);

}  // namespace lockstep::ci
