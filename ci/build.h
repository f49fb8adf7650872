#pragma once

// A build checks one variant on a pull request's commit, and on its merge base.

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "ci/checkout.h"
#include "ci/comment_command.h"
#include "ci/judgement.h"
#include "client/transport/client.h"

namespace lockstep::ci {

// Where a tree that was fetched seems to lie.
inline constexpr const char* kFetchedRoot = "/checkout";

// What the forge said when a build was asked for.
struct Pin {
  Thread thread;
  std::string commit;
  std::string branch;
  std::string merge_base;
  // The base branch's lockstep.toml and .gitmodules.
  std::string project;
  std::string modules;
  std::string base_branch;
};

struct BuildRun {
  const client::Client& client;
  const Pin& pin;
  const Variant& variant;
  GitAccess git;
  // With no secret in it.
  std::vector<std::string> environment;
  // It ends only the waiting.
  const std::atomic<bool>& stopped;
  // A second run with the same key takes up the checks of the first.
  std::string key;
  // A checkout of the commit. Empty: it is fetched.
  std::string folder;
  bool wants_base = true;
  std::function<void(int64_t)> on_check;
  std::function<void(const v1::Progress&)> on_progress;
};

absl::StatusOr<CheckPair> RunBuild(const BuildRun& run);

// Those of `environment` that hold none of the secrets, and are not named like one.
std::vector<std::string> WithoutSecrets(std::vector<std::string> environment,
                                        const std::vector<std::string>& secrets);

}  // namespace lockstep::ci
