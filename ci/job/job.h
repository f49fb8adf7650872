#pragma once

// One CI job's builds, from the event that started it to the answer.

#include <atomic>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "ci/job/place.h"
#include "client/transport/client.h"

namespace lockstep::ci {

struct CiJob {
  JobPlace place;
  // With commas between. A comment brings its own, and may bring targets.
  std::string suites;
  std::set<std::string> targets;
  std::vector<v1::Check> baselines;
  // With these, nothing is run.
  std::optional<std::vector<v1::Check>> exports;
  // With this, the forge gets no answer.
  std::string export_folder;
  absl::Duration timeout = absl::Hours(12);
  absl::Duration poll = absl::Seconds(30);
  std::string directory;
  std::vector<std::string> environment;
  // Only called if there is something to run.
  std::function<absl::StatusOr<const client::Client*>()> connect;
  std::function<void(const v1::Progress&)> on_progress;
  std::function<void(std::string_view)> warn;
};

struct JobResult {
  Outcome outcome = Outcome::kPassed;
  // Empty if nothing was asked for.
  std::string markdown;
};

absl::StatusOr<JobResult> RunJob(const CiJob& job, const std::atomic<bool>& interrupted);

// After a pipeline's other jobs: ends with an error what they left running.
absl::Status CloseJobs(const CiJob& job, const std::atomic<bool>& interrupted);

}  // namespace lockstep::ci
