#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler_core/engine.h"
#include "compiler_core/workflows/common/session.h"
#include "proto/messages.h"

namespace lockstep::engine {

struct Candidate {
  auto operator<=>(const Candidate&) const = default;

  // Takes the place of the input, in each run's private view.
  std::string content;
  std::vector<std::string> command;
};

// Says whether a candidate still has the finding. For one thread at a time.
class Oracle {
 public:
  virtual ~Oracle() = default;

  // What a candidate's command begins as. Empty if each target has a pipeline of its own.
  virtual std::vector<std::string> WholeCommand() const = 0;

  // Comes first. Finds conditions that show the finding, and what they show.
  virtual absl::Status Calibrate(const Candidate& original) = 0;
  // One for a failure, two for runs that differ, and none if no run of its own can show it.
  virtual std::vector<Conditions> conditions() const = 0;
  // Further ones that differ from the first in the same way.
  virtual std::vector<Conditions> Alternatives() const { return {}; }

  // Without experiments.
  virtual absl::StatusOr<bool> Shows(const Candidate& candidate) = 0;
  // By a whole explanation. If so, fills in the finding and what the runs gave.
  virtual absl::StatusOr<bool> Confirm(const Candidate& candidate, Reduction& reduction) = 0;
};

// For a failure, or a difference between runs. It makes just the runs that show it.
std::unique_ptr<Oracle> NewRunOracle(Session& session, const ReduceRequest& request);

// For a warning, or a difference between targets. It makes a short check of each candidate.
std::unique_ptr<Oracle> NewCheckOracle(Session& session, const ReduceRequest& request,
                                       CheckSink& sink, const std::atomic<bool>& cancelled);

inline bool TakesWholeChecks(v1::Finding::Kind kind) {
  return IsWarning(kind) || kind == v1::Finding::TARGETS_DIFFER;
}

absl::Status FindingDoesNotShow();

// Writes the candidate where the next takes its place.
absl::StatusOr<StandIns> StandInsFor(const Candidate& candidate, Session& session,
                                     const ReduceRequest& request);

// The session's job for a candidate, with only the test that has the finding.
absl::StatusOr<std::shared_ptr<const Job>> JobFor(const Candidate& candidate, Session& session,
                                                  const ReduceRequest& request);

}  // namespace lockstep::engine
