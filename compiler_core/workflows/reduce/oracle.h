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

  // Runs see this in place of the input's content.
  std::string content;
  std::vector<std::string> command;
};

// Tests whether a candidate still shows the finding. Use it from one thread at a time.
class Oracle {
 public:
  virtual ~Oracle() = default;

  // The command before any passes are removed. Empty if each target has a pipeline of its own.
  virtual std::vector<std::string> WholeCommand() const = 0;

  // Finds conditions under which the original shows the finding, and remembers the symptoms. Call
  // this before the methods below.
  virtual absl::Status Calibrate(const Candidate& original) = 0;
  // Those conditions: one set for a failure, two for a difference between runs, and none if only a
  // whole check can show the finding.
  virtual std::vector<Conditions> conditions() const = 0;
  // Other choices for the second set, which differ from the first in the same dimension.
  virtual std::vector<Conditions> Alternatives() const { return {}; }

  // The quick test: whether the candidate has the same symptoms. It does not look for a cause.
  virtual absl::StatusOr<bool> Shows(const Candidate& candidate) = 0;
  // The full test: whether experiments name the same stage and cause. If so, stores the finding and
  // the runs' outputs in `reduction`.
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

// Writes the candidate to a scratch file, over the previous one, and returns that as the input's
// stand-in.
absl::StatusOr<StandIns> StandInsFor(const Candidate& candidate, Session& session,
                                     const ReduceRequest& request);

// The session's job for a candidate, with only the test that has the finding.
absl::StatusOr<std::shared_ptr<const Job>> JobFor(const Candidate& candidate, Session& session,
                                                  const ReduceRequest& request);

}  // namespace lockstep::engine
