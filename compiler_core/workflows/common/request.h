#pragma once

#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "compiler_core/judge/outputs.h"
#include "compiler_core/model/gap.h"
#include "compiler_core/run/local_runner.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// A request that has been checked, with its defaults filled in.
struct Setup {
  std::shared_ptr<const Job> job;
  OutputRules rules;
  ConditionSource source;
  RunnerSettings runner;
  // Absolute globs. One that ends in a slash lists folders.
  std::vector<std::string> attachments;
  std::vector<std::string> notes;
  // The probes that could not be loaded.
  std::vector<Gap> gaps;
  std::set<v1::Gap::Kind> allowed_gaps;
  // What no run of the check sees. Detect adds the up-to-date targets and warm caches that it
  // finds.
  std::set<std::string> hidden;
};

// The request has a command, and at most one target.
absl::StatusOr<Setup> ReadRequest(const v1::CheckRequest& request);

}  // namespace lockstep::engine
